"""The float graph: all that the quantizer knows of an ONNX model.

It describes one sample, so the batch axis has size 1. A node is named after the first ONNX node
that it came from. A tensor keeps its ONNX name and meaning, so that the float model can show it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bittrue.graph.indexing import Rule, Sampling
from bittrue.graph.tensor import FreeShape
from bittrue.graph.window import Window

Floats = NDArray[np.float32]
Shape = FreeShape


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    name: str
    inputs: tuple[str, ...]  # activations only; constants are fields
    outputs: tuple[str, ...]
    merged: tuple[str, ...] = ()  # the other ONNX nodes that were folded into this one


@dataclass(frozen=True, eq=False, kw_only=True)
class Clamped(Node):
    """A node whose result is clipped to `low..high`: Relu and Clip fold into these."""

    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True, eq=False, kw_only=True)
class Conv(Clamped):
    """A convolution over axis 1, or a dense layer over the last axis if the window has rank 0."""

    weights: Floats  # [outputs, inputs / groups, *kernel]
    bias: Floats  # [outputs]
    window: Window
    groups: int = 1
    weight_scale: Floats | None = None  # [outputs], if the weights are already int8 codes times it


@dataclass(frozen=True, eq=False, kw_only=True)
class Affine(Clamped):
    """`sum(factor * input) + offset` on inputs of one rank: Add, Sub, a lone Relu or BatchNorm.

    A size of 1 broadcasts. Each factor and the offset has one value, or one for each position
    along `axis`.
    """

    factors: tuple[Floats, ...]
    offset: Floats
    axis: int | None = None  # None where each has one value


@dataclass(frozen=True, eq=False, kw_only=True)
class Multiply(Clamped):
    """The product of two inputs of one rank. A size of 1 broadcasts."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Function(Node):
    """A chain of elementwise operators on one tensor.

    `evaluate` maps float64 [1, n] to [1, n], or with constants along `axis` to [its size, n].
    It is finite for any moderate input.
    """

    evaluate: Callable[[NDArray[np.float64]], NDArray[np.float64]]
    axis: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Constant(Node):
    """An operand that varies along several axes, or a part of a Concat. It has no inputs."""

    values: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class MaxPool(Node):
    window: Window | None  # None is the whole map


@dataclass(frozen=True, eq=False, kw_only=True)
class AveragePool(Node):
    """Without a window, the mean of the whole map, which keeps its axes with size 1."""

    window: Window | None
    count_padding: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Reshape(Node):
    """One -1 is all that is left. Several stand for the input's free sizes, in their order."""

    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Transpose(Node):
    order: tuple[int, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Concat(Node):
    axis: int  # not negative


@dataclass(frozen=True, eq=False, kw_only=True)
class Select(Node):
    """A rule for each axis: Slice, Split, Pad, Gather, a channel shuffle or a nearest Resize."""

    rules: tuple[Rule, ...]
    fill: float = 0.0
    like: str | None = None  # an earlier tensor of this rank, for a Sampling that has no size


@dataclass(frozen=True, eq=False, kw_only=True)
class Interpolate(Node):
    """Linear Resize of the one or two axes that follow the channels, on axis 1."""

    rules: tuple[Sampling, ...]
    like: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class DepthToSpace(Node):
    """In ONNX's DCR order; for CRD, a Select first brings the channels into that."""

    block: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Softmax(Node):
    axis: int  # not negative


@dataclass(frozen=True, eq=False, kw_only=True)
class Foreign(Node):
    """ONNX nodes that stay in float, as a serialized model with these inputs and outputs."""

    onnx: bytes
    operators: tuple[str, ...]  # "OpType (node name)" of each, for the summary


@dataclass(frozen=True, eq=False)
class GivenCodes:
    """The scale that a model which is already quantized has for a tensor."""

    scale: Floats  # one value, or one for each position along `axis`
    zero_point: NDArray[np.int32]  # for unsigned codes: a signed type's is moved up by half
    bits: int  # 8 or 16
    axis: int | None = None


@dataclass(frozen=True)
class Port:
    """An input or output as the ONNX model declares it, the batch axis included."""

    name: str
    shape: tuple[int | str | None, ...]
    type: str = "tensor(float)"


@dataclass(frozen=True, eq=False)
class FloatGraph:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    nodes: tuple[Node, ...]  # in an order of execution
    shapes: dict[str, Shape]  # of every tensor
    metadata: dict[str, str]  # the model's metadata_props
    description: dict[str, str]  # producer_name, graph_name, domain, description, version, ...
    given: dict[str, GivenCodes] = field(default_factory=dict)
    decided: frozenset[str] = frozenset()  # tensors that follow from a decision, and stay in float

    @property
    def has_fixed_sizes(self) -> bool:
        return all(None not in self.shapes[port.name] for port in self.inputs)

    @property
    def judged(self) -> list[str]:
        """The outputs; in place of a decided one, the tensors that it was decided from."""
        names = [port.name for port in self.outputs]
        for node in self.nodes:
            names += node.inputs if self.decided.intersection(node.outputs) else ()
        return [name for name in dict.fromkeys(names) if name not in self.decided]
