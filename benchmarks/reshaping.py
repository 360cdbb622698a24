"""An ONNX model at another input shape."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.suite import INPUT
from bittrue.errors import require


def reshaped(source: Path, sizes: Mapping[int, int]) -> bytes:
    """The model with these sizes on its input's axes, and with the suite's name for that input."""
    import onnx_ir as ir

    model = ir.external_data.load_to_model(ir.load(source))
    graph = model.graph
    inputs = [value for value in graph.inputs if not value.is_initializer()]
    require(len(inputs) == 1, f"{source} must have one input")
    (image,) = inputs
    shape = list(image.shape or ())
    require(len(shape) == 4, f"the input of {source} must be NCHW")
    image.name, image.shape = INPUT, ir.Shape(sizes.get(*axis) for axis in enumerate(shape))
    for node in graph:
        for value in node.outputs:
            free = value.is_graph_output() and value.shape is not None
            value.shape = ir.Shape([None] * len(value.shape or ())) if free else None
    return bytes(ir.to_proto(model).SerializeToString())
