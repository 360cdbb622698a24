"""The integer operators, the graph that holds them, and its file."""

from bittrue.graph.elementwise import Add, Dequantize, Quantize, Softmax
from bittrue.graph.foreign import FloatSegment
from bittrue.graph.graph import Graph
from bittrue.graph.linear import Convolution, Linear, Winograd
from bittrue.graph.movement import Reshape
from bittrue.graph.operator import Clamp, Operator, Rescale
from bittrue.graph.pooling import AveragePool, MaxPool, Pool
from bittrue.graph.tensor import Quantization, Shape, Tensor
from bittrue.graph.window import Window

__all__ = [
    "OPERATORS",
    "Add",
    "AveragePool",
    "Clamp",
    "Convolution",
    "Dequantize",
    "FloatSegment",
    "Graph",
    "Linear",
    "MaxPool",
    "Operator",
    "Pool",
    "Quantization",
    "Quantize",
    "Rescale",
    "Reshape",
    "Shape",
    "Softmax",
    "Tensor",
    "Window",
    "Winograd",
]

# What a file may hold, by name.
OPERATORS: dict[str, type[Operator]] = {
    kind.__name__: kind
    for kind in (
        Add, AveragePool, Convolution, Dequantize, FloatSegment, MaxPool, Quantize, Reshape,
        Softmax, Winograd,
    )
}  # fmt: skip
