"""Folding scales, offsets and clamps into the node before them."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from bittrue.errors import require
from bittrue.importer.nodes import Affine, Clamped, Conv, Node, Shape


def fuse(nodes: Sequence[Node], outputs: Collection[str], shapes: dict[str, Shape]) -> list[Node]:
    """A one-input Affine joins its producer if nothing else needs the tensor between them."""
    readers = Counter([*outputs, *(name for node in nodes for name in node.inputs)])
    fused: list[Node] = []
    places: dict[str, int] = {}
    for node in nodes:
        joined = None
        if isinstance(node, Affine) and len(node.inputs) == 1:
            (source,) = node.inputs
            if source in places and readers[source] == 1:
                joined = _join(fused[places[source]], node, len(shapes[source]))
        if joined is None:
            place = len(fused)
            fused.append(node)
        else:
            place = places[source]
            fused[place] = replace(joined, outputs=node.outputs, merged=(*joined.merged, node.name))
        places.update(dict.fromkeys(node.outputs, place))
    return fused


def _join(first: Node, second: Affine, rank: int) -> Clamped | None:
    if not isinstance(first, Clamped):
        return None
    if (second.factors[0] != 1).any() or second.offset.any():
        if not isinstance(first, Conv) or (first.low, first.high) != (-math.inf, math.inf):
            return None
        if second.axis not in (None, 1 if first.window.rank else rank - 1):
            return None
        first = _rescaled(first, second)
    low, high = (min(max(bound, second.low), second.high) for bound in (first.low, first.high))
    return replace(first, low=low, high=high)


def _rescaled(conv: Conv, affine: Affine) -> Conv:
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
    return replace(conv, weights=weights, bias=bias)
