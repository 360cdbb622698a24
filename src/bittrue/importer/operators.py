"""The float graph's form of each supported ONNX operator. To add one, write one function."""

import math
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from bittrue.errors import require
from bittrue.graph.window import Window
from bittrue.importer.nodes import Affine, AveragePool, Conv, MaxPool, Node, Reshape, Softmax
from bittrue.importer.operands import (
    Operands,
    Tensor,
    UnsupportedError,
    reshape_target,
    supported,
)
from bittrue.importer.windows import window_of

Lowering = Callable[[Operands], list[Node]]
LOWERINGS: dict[str, Lowering] = {}


def lowers(*operators: str) -> Callable[[Lowering], Lowering]:
    def register(function: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(operators, function))
        return function

    return register


@lowers("Conv")
def convolution(op: Operands) -> list[Node]:
    x, weights = op.activation(0), op.constant(1)
    supported(op.attribute("group", 1) == 1, "it is grouped or depthwise")
    window = _window(op, x)
    bias = op.constant(2) if op.has(2) else np.zeros(len(weights), np.float32)
    require(
        weights.shape[2:] == window.kernel
        and x.shape[1] in (weights.shape[1], None)
        and bias.shape == weights.shape[:1],
        f"weights {weights.shape} and bias {bias.shape} do not fit its kernel and input {x.shape}",
    )
    return [Conv(**op.wiring(x), weights=weights, bias=bias, window=window)]


@lowers("Gemm", "MatMul")
def dense(op: Operands) -> list[Node]:
    """MatMul is a Gemm with no attributes and no bias."""
    x, matrix = op.activation(0), op.constant(1)
    supported(matrix.ndim == 2, "its weights are not a matrix")
    supported(not op.attribute("transA"), "it transposes its input")
    weights = matrix if op.attribute("transB") else matrix.T
    require(
        x.shape[-1] in (weights.shape[1], None),
        f"weights {matrix.shape} do not fit its input {x.shape}",
    )
    if (alpha := op.attribute("alpha", 1)) != 1:
        weights = weights * np.float32(alpha)
    bias = np.zeros(len(weights), np.float32)
    if op.has(2):
        addend = op.constant(2)
        supported(addend.shape[:-1] in ((), (1,)), "its bias differs from row to row")
        require(addend.size in (1, bias.size), f"a bias {addend.shape} does not fit its weights")
        bias += np.float32(op.attribute("beta", 1)) * addend.ravel()
    return [Conv(**op.wiring(x), weights=weights, bias=bias, window=Window())]


@lowers("BatchNormalization")
def batch_normalization(op: Operands) -> list[Node]:
    x = op.activation(0)
    # Before opset 14, training shows in the number of outputs.
    training = op.attribute("training_mode") or any(value.name for value in op.node.outputs[1:])
    supported(not training, "it is in training mode, so call eval() before exporting")
    supported(op.attribute("spatial", 1) and len(x.shape) > 1, "it does not work by channel")
    scale, bias, mean, variance = (op.constant(i).astype(np.float64) for i in range(1, 5))
    require(
        scale.shape == bias.shape == mean.shape == variance.shape == (x.shape[1] or scale.size,),
        f"it needs one value for each channel of its input {x.shape}",
    )
    variance += op.attribute("epsilon", 1e-5)
    require((variance > 0).all(), "a variance is not positive")
    factor = scale / np.sqrt(variance)
    return [_affine(op, [x], factor, bias - mean * factor, axis=1)]


@lowers("Relu")
def relu(op: Operands) -> list[Node]:
    return [_affine(op, [op.activation(0)], low=0.0)]


@lowers("Clip")
def clip(op: Operands) -> list[Node]:
    def bound(name: str, index: int, absent: float) -> float:
        """An attribute before opset 11, then an input. The largest float means no bound too."""
        values = np.ravel(op.constant(index) if op.has(index) else op.attribute(name, absent))
        require(values.size == 1, f"its {name} is not one number")
        value = float(values[0])
        return absent if value * np.sign(absent) >= float(np.finfo(np.float32).max) else value

    low, high = bound("min", 1, -math.inf), bound("max", 2, math.inf)
    return [_affine(op, [op.activation(0)], low=min(low, high), high=high)]


@lowers("Add")
def add(op: Operands) -> list[Node]:
    if op.is_constant(0) or op.is_constant(1):
        side = 0 if op.is_constant(0) else 1
        x, addend = op.activation(1 - side), op.constant(side)
        first = len(x.shape) - addend.ndim
        axes = [axis for axis, size in enumerate(addend.shape, first) if size != 1]
        supported(x.shape == op.output.shape, "its constant enlarges the input")
        supported(len(axes) <= 1, "its constant varies along several axes")
        return [_affine(op, [x], offset=addend.ravel(), axis=axes[0] if axes else None)]
    a, b = op.activation(0), op.activation(1)
    # A free size is taken to equal the other one, unless that is 1.
    same = len(a.shape) == len(b.shape) and all(
        (m == 1) == (n == 1) for m, n in zip(a.shape, b.shape, strict=True)
    )
    supported(same, "it broadcasts one activation over another")
    return [_affine(op, [a], factor=2) if a == b else _affine(op, [a, b])]


@lowers("MaxPool")
def max_pool(op: Operands) -> list[Node]:
    x = op.activation(0)
    return [MaxPool(**op.wiring(x), window=_window(op, x))]


@lowers("AveragePool")
def average_pool(op: Operands) -> list[Node]:
    x, count_padding = op.activation(0), bool(op.attribute("count_include_pad"))
    return [AveragePool(**op.wiring(x), window=_window(op, x), count_padding=count_padding)]


@lowers("GlobalAveragePool")
def global_average_pool(op: Operands) -> list[Node]:
    x = op.activation(0)
    supported(len(x.shape) in (3, 4), "its input is not a 1-D or 2-D map")
    kept = x.shape[:2] + (1,) * len(x.shape[2:])
    if len(op.output.shape) == len(kept):
        return [AveragePool(**op.wiring(x), window=None)]
    means = op.view(op.output, kept)
    return [AveragePool(**op.wiring(x, output=means), window=None), op.reshape(means, op.output)]


@lowers("ReduceMean")
def reduce_mean(op: Operands) -> list[Node]:
    rank = len(op.activation(0).shape)
    axes = op.constant(1).ravel().tolist() if op.has(1) else op.attribute("axes", ())
    spatial = {axis % rank for axis in axes} == set(range(2, rank))
    supported(spatial, "it averages over other axes than the spatial ones")
    return global_average_pool(op)


@lowers("Flatten", "Reshape", "Squeeze", "Unsqueeze", "Identity")
def reshape(op: Operands) -> list[Node]:
    x, shape = op.activation(0), op.output.shape
    if op.node.op_type == "Identity" and shape.count(None) > 1:
        return [_affine(op, [x])]
    if None not in x.shape + shape:
        before, after = (math.prod(cast(tuple[int, ...], sizes)) for sizes in (x.shape, shape))
        require(before == after, f"one sample's {x.shape} cannot take the shape {shape}")
    return [Reshape(**op.wiring(x), shape=reshape_target(shape))]


@lowers("Softmax")
def softmax(op: Operands) -> list[Node]:
    x = op.activation(0)
    flattens = op.opset < 13  # then it spans all the axes from `axis` on
    axis = op.attribute("axis", 1 if flattens else -1)
    require(-len(x.shape) <= axis < len(x.shape), f"its input {x.shape} has no axis {axis}")
    axis %= len(x.shape)
    spanned = [i for i in range(axis, len(x.shape)) if x.shape[i] != 1] if flattens else []
    if len(spanned) <= 1:
        return [Softmax(**op.wiring(x), axis=spanned[0] if spanned else axis)]
    tail = x.shape[axis:]
    flat = (*x.shape[:axis], None if None in tail else math.prod(cast(tuple[int, ...], tail)))
    logits, result = op.view(x, flat), op.view(op.output, flat)
    node = Softmax(**op.wiring(logits, output=result), axis=axis)
    return [op.reshape(x, logits), node, op.reshape(result, op.output)]


def _window(op: Operands, x: Tensor) -> Window:
    window = window_of(op.node)
    if window is None:
        raise UnsupportedError("its window is not 1-D or 2-D")
    supported(
        window.same is None or set(window.dilations) == {1},
        "it has SAME padding, strides and dilations on a map of free size",
    )
    if None not in x.shape[2:]:
        window.output_sizes(cast(tuple[int, ...], x.shape[2:]))  # refuses a map that is too small
    return window


def _affine(
    op: Operands,
    inputs: Sequence[Tensor],
    factor: ArrayLike = 1,
    offset: ArrayLike = 0,
    axis: int | None = None,
    low: float = -math.inf,
    high: float = math.inf,
) -> Affine:
    factor, offset = (np.array(v, np.float32, ndmin=1) for v in np.broadcast_arrays(factor, offset))
    factors = (factor,) * len(inputs)
    return Affine(
        **op.wiring(*inputs), factors=factors, offset=offset, axis=axis, low=low, high=high
    )
