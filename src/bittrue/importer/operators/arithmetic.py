"""Sums, products and clamps."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bittrue.errors import require
from bittrue.graph.elementwise import MOST_TERMS
from bittrue.importer.formulas import clip_bounds, hard_sigmoid_line, normalization_line
from bittrue.importer.nodes import Affine, Floats, Multiply, Node
from bittrue.importer.operands import Operands, Tensor, supported
from bittrue.importer.operators.registry import lowers


def affine(
    op: Operands,
    inputs: Sequence[Tensor],
    factors: Sequence[ArrayLike] = (1,),
    offset: ArrayLike = 0,
    axis: int | None = None,
    low: float = -math.inf,
    high: float = math.inf,
    output: Tensor | None = None,
) -> Affine:
    with np.errstate(over="ignore"):
        added, *scaled = (
            np.array(values, np.float32, ndmin=1)
            for values in np.broadcast_arrays(offset, *factors)
        )
    finite = np.isfinite(np.stack((added, *scaled))).all()
    require(finite, "it scales to infinity; check its parameters")
    return Affine(
        **op.wiring(*inputs, output=output),
        factors=tuple(scaled),
        offset=added,
        axis=axis,
        low=low,
        high=high,
    )


@lowers("BatchNormalization")
def batch_normalization(op: Operands) -> list[Node]:
    factor, offset = normalization_line(op)
    return [affine(op, [op.activation(0)], [factor], offset, axis=1)]


@lowers("Relu")
def relu(op: Operands) -> list[Node]:
    return [affine(op, [op.activation(0)], low=0.0)]


@lowers("Clip")
def clip(op: Operands) -> list[Node]:
    low, high = clip_bounds(op)
    return [affine(op, [op.activation(0)], low=low, high=high)]


@lowers("HardSigmoid")
def hard_sigmoid(op: Operands) -> list[Node]:
    factor, offset = hard_sigmoid_line(op)
    return [affine(op, [op.activation(0)], [factor], offset, low=0.0, high=1.0)]


@lowers("Max", "Min")
def bound(op: Operands) -> list[Node]:
    tensors = [op.activation(i) for i in op.indices if not op.is_constant(i)]
    bounds = [op.constant(i) for i in op.indices if op.is_constant(i)]
    supported(len(tensors) == 1, "it compares activations")
    single = all(each.size == 1 for each in bounds) and tensors[0].shape == op.output.shape
    supported(single, "its constant varies along several axes or enlarges the input")
    values = [float(each.item()) for each in bounds]
    if op.node.op_type == "Max":
        return [affine(op, tensors, low=max(values, default=-math.inf))]
    return [affine(op, tensors, high=min(values, default=math.inf))]


@lowers("Add", "Sub", "Sum", "Mean", "Neg")
def weighted_sum(op: Operands) -> list[Node]:
    count = len(op.indices)
    supported(count <= MOST_TERMS, f"it has more than {MOST_TERMS} inputs")
    weights = {"Sub": [1.0, -1.0], "Neg": [-1.0], "Mean": [1 / count] * count}
    terms: dict[Tensor, float] = {}
    constants = []
    for index, weight in enumerate(weights.get(op.node.op_type, [1.0] * count)):
        if op.is_constant(index):
            constants.append(np.float32(weight) * op.constant(index))
        else:
            terms[op.activation(index)] = terms.get(op.activation(index), 0) + weight
    addend = np.asarray(sum(constants), np.float32)
    tensors, factors = [_with_full_rank(op, x) for x in terms], list(terms.values())
    if not constants:
        return [affine(op, tensors, factors)]
    if channels := op.by_channel(addend, tensors[0]):
        return [affine(op, tensors, factors, channels.values, channels.axis)]
    return [affine(op, [*tensors, op.embed(addend)], [*factors, 1])]


@lowers("Mul")
def multiply(op: Operands) -> list[Node]:
    for side in 0, 1:
        if op.is_constant(side):
            return [_scaled(op, op.activation(1 - side), op.constant(side))]
    return [Multiply(**op.wiring(*(_with_full_rank(op, op.activation(i)) for i in (0, 1))))]


@lowers("Div")
def divide(op: Operands) -> list[Node]:
    supported(op.is_constant(1), "it divides by an activation")
    with np.errstate(divide="ignore", over="ignore"):
        factor = np.asarray(1 / op.constant(1))
    supported(np.isfinite(factor).all(), "it divides by zero")
    return [_scaled(op, op.activation(0), factor)]


@lowers("Pow")
def square(op: Operands) -> list[Node]:
    x = op.activation(0)
    squares = (op.constant(1) == 2).all() and x.shape == op.output.shape
    supported(squares, "it is no square, and too steep or not finite for a table")
    return [Multiply(**op.wiring(x, x))]


def _scaled(op: Operands, x: Tensor, factor: Floats) -> Node:
    x = _with_full_rank(op, x)
    if channels := op.by_channel(factor, x):
        return affine(op, [x], [channels.values], axis=channels.axis)
    return Multiply(**op.wiring(x, op.embed(factor)))


def _with_full_rank(op: Operands, x: Tensor) -> Tensor:
    missing = len(op.output.shape) - len(x.shape)
    return op.reshaped(x, (1,) * missing + x.shape) if missing else x
