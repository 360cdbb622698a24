"""Folding scales, offsets, clamps and pads into their neighbours."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from bittrue.errors import require
from bittrue.graph.indexing import WHOLE, Padding
from bittrue.graph.window import LARGEST_EXTENT
from bittrue.importer.foreign import needs
from bittrue.importer.nodes import Affine, Clamped, Conv, Function, Node, Select, Shape
from bittrue.importer.qdq import fitting_scale

UNBOUNDED = (-math.inf, math.inf)


def fuse(nodes: Sequence[Node], lasting: Collection[str], shapes: dict[str, Shape]) -> list[Node]:
    """A node joins its producer if nothing else reads the tensor between, and it need not last."""
    readers = Counter([*lasting, *(name for node in nodes for name in needs(node))])
    fused: list[Node] = []
    places: dict[str, int] = {}
    for node in nodes:
        joined = None
        if len(node.inputs) == 1 and (source := node.inputs[0]) in places and readers[source] == 1:
            joined = _join(fused[places[source]], node, len(shapes[source]))
        if joined is None:
            place = len(fused)
            fused.append(node)
        else:
            place = places[source]
            fused[place] = joined
        places.update(dict.fromkeys(node.outputs, place))
    return fused


def _join(first: Node, second: Node, rank: int) -> Node | None:
    if isinstance(first, Select) and isinstance(second, Conv):
        return _padded(first, second)
    joined = _absorb(first, second, rank) if isinstance(second, Affine) else None
    return joined and replace(joined, outputs=second.outputs, merged=(*first.merged, second.name))


def _absorb(first: Node, second: Affine, rank: int) -> Node | None:
    scales = (second.factors[0] != 1).any() or second.offset.any()
    if isinstance(first, Function) and not scales:
        return _clamped(first, second.low, second.high)
    if not isinstance(first, Clamped) or (scales and (first.low, first.high) != UNBOUNDED):
        return None
    if not scales:
        low, high = (min(max(bound, second.low), second.high) for bound in (first.low, first.high))
        return replace(first, low=low, high=high)
    if isinstance(first, Conv) and second.axis in (None, 1 if first.window.rank else rank - 1):
        return _rescaled_layer(first, second)
    if isinstance(first, Affine) and len({first.axis, second.axis} - {None}) <= 1:
        return _rescaled_sum(first, second)
    return None


def _clamped(function: Function, low: float, high: float) -> Function:
    return replace(function, evaluate=lambda x: np.clip(function.evaluate(x), low, high))


def _rescaled_layer(conv: Conv, affine: Affine) -> Conv:
    (factor,) = affine.factors
    weights = conv.weights
    with np.errstate(over="ignore", invalid="ignore"):
        if (factor != 1).any():  # a bias alone must not cost a copy of the weights
            weights = weights * factor.reshape(-1, *[1] * (weights.ndim - 1))
        bias = conv.bias * factor + affine.offset
    require(
        np.isfinite([weights.min(), weights.max(), *bias]).all(),
        f"{affine.name} scales the weights of {conv.name} to infinity; check its parameters",
    )
    scale = fitting_scale(weights, conv.weight_scale, factor)
    return replace(
        conv, weights=weights, bias=bias, weight_scale=scale, low=affine.low, high=affine.high
    )


def _rescaled_sum(first: Affine, second: Affine) -> Affine:
    (factor,) = second.factors
    return replace(
        first,
        factors=tuple(each * factor for each in first.factors),
        offset=first.offset * factor + second.offset,
        axis=second.axis if first.axis is None else first.axis,
        low=second.low,
        high=second.high,
    )


def _padded(pad: Select, conv: Conv) -> Conv | None:
    """Zeros around a map are a convolution's own pads."""
    window = conv.window
    if pad.fill or not window.rank or window.same or window.spacing or {*pad.rules[:2]} != {WHOLE}:
        return None
    pads = []
    for rule, (before, after) in zip(pad.rules[2:], window.pads, strict=True):
        rule = Padding(0, 0) if rule == WHOLE else rule
        if not isinstance(rule, Padding) or rule.mode != "constant":
            return None
        pads.append((before + rule.before, after + rule.after))
        if min(rule.before, rule.after) < 0 or max(pads[-1]) > LARGEST_EXTENT:
            return None
    window = replace(window, pads=tuple(pads))
    return replace(conv, inputs=pad.inputs, window=window, merged=(pad.name, *conv.merged))
