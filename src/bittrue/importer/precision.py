"""Making every float of a model a finite float32."""

import numpy as np
import onnx_ir as ir

from bittrue.errors import require
from bittrue.importer.values import constant_of, label

OTHER_FLOATS = {ir.DataType.FLOAT16, ir.DataType.BFLOAT16, ir.DataType.DOUBLE}
TYPE_ATTRIBUTES = {"to", "dtype", "output_dtype"}
TAKE_INFINITY = {"Clip", "Min", "Max", "Where", "Pad", "Equal", "Less", "Greater"}


def convert_to_float32(model: ir.Model) -> None:
    for graph in model.graphs():
        results = (value for node in graph for value in node.outputs)
        for value in (*graph.inputs, *graph.initializers.values(), *results):
            if value.dtype in OTHER_FLOATS:
                value.dtype = ir.DataType.FLOAT
            if value.const_value is not None:
                value.const_value = _converted(value.const_value)
        for node in graph:
            for name, old in list(node.attributes.items()):
                if old.type == ir.AttributeType.TENSOR:
                    node.attributes[name] = ir.AttrTensor(name, _converted(old.value))
                elif name in TYPE_ATTRIBUTES and old.value in OTHER_FLOATS:
                    node.attributes[name] = ir.AttrInt64(name, ir.DataType.FLOAT.value)


def _converted(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    if tensor.dtype not in OTHER_FLOATS:
        return tensor
    with np.errstate(over="ignore"):  # an infinity is reported later, with its reader
        return ir.Tensor(tensor.numpy().astype(np.float32), name=tensor.name)


def require_finite_weights(graph: ir.Graph) -> None:
    """Infinity is let through where it is a bound or a filler, not a weight."""
    for value in graph.initializers.values():
        weights = constant_of(value)
        if weights is None or weights.dtype != np.float32:
            continue
        extremes = np.array([weights.min(initial=0), weights.max(initial=0)])  # needs no copy
        for node in value.consumers():
            bad = np.isnan(extremes) if node.op_type in TAKE_INFINITY else ~np.isfinite(extremes)
            require(
                not bad.any(),
                f"the constant {value.name} of {label(node)} holds NaN or infinity; "
                "export the model again from a sound checkpoint",
            )
