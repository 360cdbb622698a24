"""Softmax, in its meanings before and from opset 13."""

import math

from bittrue.importer.nodes import Node, Softmax
from bittrue.importer.operands import Operands, supported
from bittrue.importer.operators.registry import lowers


@lowers("Softmax")
def softmax(op: Operands) -> list[Node]:
    x = op.activation(0)
    flattens = op.opset < 13  # then it spans all the axes from `axis` on
    axis = op.axis(op.attribute("axis", 1 if flattens else -1), x)
    spanned = [i for i in range(axis, len(x.shape)) if x.shape[i] != 1] if flattens else []
    if len(spanned) <= 1:
        return [Softmax(**op.wiring(x), axis=spanned[0] if spanned else axis)]
    supported(x.shape.count(None) <= 1, "it spans several axes of a tensor with several free sizes")
    tail = x.shape[axis:]
    flat = (*x.shape[:axis], None if None in tail else math.prod(size or 1 for size in tail))
    return [Softmax(**op.wiring(op.reshaped(x, flat), output=op.output_as(flat)), axis=axis)]
