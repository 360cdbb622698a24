"""The integer operators, the graph that holds them, and its file."""

from bittrue.graph.elementwise import Add, Dequantize, Multiply, Quantize, Softmax
from bittrue.graph.foreign import FloatSegment
from bittrue.graph.gate import Gate
from bittrue.graph.graph import Graph
from bittrue.graph.linear import Convolution, Linear, Winograd
from bittrue.graph.movement import Concat, Constant, DepthToSpace, Reshape, Transpose
from bittrue.graph.operator import Clamp, Operator, Rescale
from bittrue.graph.pooling import AveragePool, MaxPool, Pool
from bittrue.graph.resizing import Interpolate, Select
from bittrue.graph.table import Table
from bittrue.graph.tensor import Quantization, Shape, Tensor
from bittrue.graph.window import Window

__all__ = [
    "OPERATORS", "Activation", "Add", "AveragePool", "Clamp", "Concat", "Constant", "Convolution",
    "DepthToSpace", "Dequantize", "FloatSegment", "Gate", "Graph", "Interpolate", "Linear",
    "MaxPool", "Multiply", "Operator", "Pool", "Quantization", "Quantize", "Rescale", "Reshape",
    "Select", "Shape", "Softmax", "Table", "Tensor", "Transpose", "Window", "Winograd",
]  # fmt: skip

# What a file may hold, by name.
OPERATORS: dict[str, type[Operator]] = {
    kind.__name__: kind
    for kind in (
        Add, AveragePool, Concat, Constant, Convolution, DepthToSpace, Dequantize, FloatSegment,
        Gate, Interpolate, MaxPool, Multiply, Quantize, Reshape, Select, Softmax, Table,
        Transpose, Winograd,
    )
}  # fmt: skip

Activation = Gate | Table
