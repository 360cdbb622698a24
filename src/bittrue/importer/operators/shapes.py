"""Operators that give the same values another shape or order of axes."""

import math

from bittrue.errors import require
from bittrue.importer.nodes import Node, Reshape, Transpose
from bittrue.importer.operands import Operands, reshape_target, supported
from bittrue.importer.operators.registry import lowers
from bittrue.importer.values import symbols_of


@lowers("Flatten", "Reshape", "Squeeze", "Unsqueeze", "Identity")
def reshape(op: Operands) -> list[Node]:
    x, shape = op.activation(0), op.output.shape
    before, after = (math.prod(size or 1 for size in sizes) for sizes in (x.shape, shape))
    if None not in x.shape + shape:
        require(before == after, f"one sample's {x.shape} cannot take the shape {shape}")
    if shape.count(None) > 1:
        same = before == after and symbols_of(op.node.inputs[0]) == symbols_of(op.node.outputs[0])
        supported(same, "it reshapes to several free sizes that are not its input's")
    return [Reshape(**op.wiring(x), shape=reshape_target(shape))]


@lowers("Transpose")
def transpose(op: Operands) -> list[Node]:
    x = op.activation(0)
    order = tuple(op.attribute("perm") or reversed(range(len(x.shape))))
    require(sorted(order) == list(range(len(x.shape))), f"{order} is no order of its input's axes")
    return [Transpose(**op.wiring(x), order=order)]
