"""The float graph: all that the quantizer knows of an ONNX model.

It describes one sample, so the batch axis has size 1. A node is named after the first ONNX node
that it came from. A tensor keeps its ONNX name and meaning, so that the float model can show it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bittrue.graph.window import Window

Floats = NDArray[np.float32]
Shape = tuple[int | None, ...]  # None is a size that is free until the model runs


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

    weights: Floats  # [outputs, inputs, *kernel]
    bias: Floats  # [outputs]
    window: Window


@dataclass(frozen=True, eq=False, kw_only=True)
class Affine(Clamped):
    """`sum(factor * input) + offset` on inputs of one shape: Add, a lone Relu or BatchNorm.

    Each factor and the offset has one value, or one for each position along `axis`.
    """

    factors: tuple[Floats, ...]
    offset: Floats
    axis: int | None = None  # None where each has one value


@dataclass(frozen=True, eq=False, kw_only=True)
class MaxPool(Node):
    window: Window


@dataclass(frozen=True, eq=False, kw_only=True)
class AveragePool(Node):
    """Without a window, the mean of the whole map, which keeps its axes with size 1."""

    window: Window | None
    count_padding: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Reshape(Node):
    shape: tuple[int, ...]  # at most one size is -1, for all that is left


@dataclass(frozen=True, eq=False, kw_only=True)
class Softmax(Node):
    axis: int  # not negative


@dataclass(frozen=True, eq=False, kw_only=True)
class Foreign(Node):
    """ONNX nodes that stay in float, as a serialized model with these inputs and outputs."""

    onnx: bytes
    operators: tuple[str, ...]  # "OpType (node name)" of each, for the summary


@dataclass(frozen=True)
class Port:
    """An input or output as the ONNX model declares it, the batch axis included."""

    name: str
    shape: tuple[int | str | None, ...]


@dataclass(frozen=True, eq=False)
class FloatGraph:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    nodes: tuple[Node, ...]  # in an order of execution
    shapes: dict[str, Shape]  # of every tensor
    metadata: dict[str, str]  # the model's metadata_props
    description: dict[str, str]  # producer_name, graph_name, domain, description, version, ...
