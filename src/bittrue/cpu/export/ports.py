"""An exported model takes and gives codes, so that it needs no floating-point unit."""

from dataclasses import dataclass

from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph import Dequantize, Graph, Quantize, Tensor
from bittrue.graph.tensor import without


@dataclass(frozen=True)
class Port:
    name: str  # of the model's own input or output
    tensor: Tensor
    offset: Array | None = None  # what an input adds before it is rounded


def without_conversions(graph: Graph) -> tuple[Graph, list[Port], list[Port]]:
    """The graph between its conversions from and to float, with its inputs and outputs."""
    floats = [name for segment in graph.float_segments for name in segment.operators]
    require(
        not floats,
        f"only an integer-only model can be exported, and these need float: {', '.join(floats)}",
    )
    inputs = [Port(tensor.name, tensor) for tensor in graph.inputs if tensor.codes is not None]
    sources, layers = {}, []
    for layer in graph.operators:
        if isinstance(layer, Quantize) and layer.input in graph.inputs:
            inputs.append(Port(layer.input.name, layer.output, layer.offset))
        elif isinstance(layer, Dequantize):
            sources[layer.output] = layer.input
        else:
            require(
                not isinstance(layer, Quantize),
                f"layer {layer.name!r} converts from float inside the model, so it cannot be "
                "exported; quantize with the shifted form of softmax",
            )
            layers.append(layer)
    outputs = [Port(tensor.name, sources.get(tensor, tensor)) for tensor in graph.outputs]
    made = {layer.output for layer in layers}
    for port in outputs:
        require(port.tensor in made, f"output {port.name!r} is only a copy of an input; remove it")
    first, last = (tuple(port.tensor for port in ports) for ports in (inputs, outputs))
    return Graph(first, last, tuple(layers)), inputs, outputs


def stored_shape(tensor: Tensor, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Codes have their channels innermost, as an image's pixels do."""
    if tensor.codes is None:
        return shape
    return (*without(shape, tensor.axis), tensor.channels)
