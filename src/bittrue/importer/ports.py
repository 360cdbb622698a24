"""The model's inputs and outputs."""

import onnx_ir as ir

from bittrue.errors import require
from bittrue.importer.nodes import Port
from bittrue.importer.values import is_float, name_of, shape_of


def input_ports(graph: ir.Graph) -> tuple[Port, ...]:
    require(graph.inputs, "the model has no inputs")
    for value in graph.inputs:
        require(
            is_float(value),
            f"the input {value.name} has the type {value.type}, but only float inputs can be "
            "quantized; export the model with the conversion to float left outside",
        )
        require(
            shape_of(value),
            f"the input {value.name} declares no axes; export the model with its input shapes, "
            "the batch axis first",
        )
    return tuple(Port(name_of(value), declared_shape(value)) for value in graph.inputs)


def declared_shape(value: ir.Value) -> tuple[int | str | None, ...]:
    """Empty where the model declares none."""
    return tuple(
        size.value if isinstance(size, ir.SymbolicDim) else size if size > 0 else None
        for size in value.shape or ()
    )


def output_port(
    value: ir.Value, declared: tuple[int | str | None, ...], batch: int | str | None
) -> Port:
    """The inferred shape, since a declared one can be stale, with its names for free sizes."""
    require(
        value.const_value is None,
        f"the output {value.name} is a constant; remove it from the model's outputs",
    )
    require(
        isinstance(value.type, ir.TensorType) and value.dtype != ir.DataType.STRING,
        f"the output {value.name} has the type {value.type}, but only tensors of numbers are "
        "supported; export the model without the step that converts it",
    )
    require(
        shape_of(value) != (),
        f"the output {value.name} has no axes; export the model with keepdims, or without it",
    )
    shape: list[int | str | None] = list(shape_of(value) or ())
    if shape[:1] == [1]:
        shape[0] = batch
    if len(declared) == len(shape):
        pairs = zip(declared, shape, strict=True)
        shape = [
            old if isinstance(old, str) and not isinstance(new, int) else new for old, new in pairs
        ]
    return Port(name_of(value), tuple(shape), f"tensor({str(value.dtype).lower()})")
