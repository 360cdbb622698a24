"""Nearest and linear Resize, and the older Upsample."""

import math
from typing import get_args

import numpy as np
from msgspec.structs import replace

from bittrue.errors import require_choice
from bittrue.graph.indexing import Coordinates, Nearest, Sampling
from bittrue.importer.nodes import Interpolate, Node, Select
from bittrue.importer.operands import (
    Operands,
    Tensor,
    UnsupportedError,
    fixed,
    require_map,
    supported,
)
from bittrue.importer.operators.movement import rules_for
from bittrue.importer.operators.registry import lowers
from bittrue.importer.sizes import RATIOS, resized_axes
from bittrue.importer.values import activations, dimensions_of, is_auxiliary, name_of, operator_of

# What one of these reads is in the float graph anyway, so naming it in `like` hinders no folding.
LASTING_READERS = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "Concat", "Resize", "Shape"}


@lowers("Resize", "Upsample")
def resize(op: Operands) -> list[Node]:
    x, mode = op.activation(0), op.attribute("mode", "nearest")
    supported(mode in ("nearest", "linear", "bilinear"), f"its mode is {mode}")
    supported(mode == "nearest" or not op.attribute("antialias"), "it has an antialiasing filter")
    by_size = op.has(3) and (not op.is_constant(3) or op.constant(3).size)
    targets = _sizes(op, x) if by_size else _scales(op, x)
    rules = {axis: _styled(op, rule) for axis, rule in targets.items()}
    like = _like(op, [axis for axis, rule in rules.items() if not (rule.size or rule.scale)])
    if mode == "nearest":
        return [Select(**op.wiring(x), rules=rules_for(x, rules), like=like)]
    require_map(x)
    supported(min(rules, default=2) >= 2, "it interpolates along the batch or the channels")
    spatial = tuple(rules.get(axis, Sampling(scale=1.0)) for axis in range(2, len(x.shape)))
    return [Interpolate(**op.wiring(x), rules=spatial, like=like)]


def _scales(op: Operands, x: Tensor) -> dict[int, Sampling]:
    index = 1 if op.opset < 11 else 2
    supported(not op.has(index) or op.is_constant(index), "its scales are not constant")
    scales = op.constant(index) if op.has(index) else np.float32(op.attribute("scales"))
    rules = {}
    for axis, stored in zip(resized_axes(op.node, len(x.shape)), np.ravel(scales), strict=True):
        # float32's 0.7 is below 0.7, yet ONNX Runtime takes 10 times it for 7.
        scale, size, wanted = float(str(stored)), x.shape[axis], op.output.shape[axis]
        if scale != 1:
            agrees = size is None or math.floor(size * scale) == wanted
            rules[axis] = Sampling(scale=scale) if agrees else Sampling(size=wanted)
    return rules


def _sizes(op: Operands, x: Tensor) -> dict[int, Sampling]:
    if op.attribute("keep_aspect_ratio_policy", "stretch") != "stretch":
        return _keeping_aspect(op, x)
    supported(op.is_constant(3) or RATIOS in op.node.meta, "its sizes are not known")
    ratios = op.node.meta.get(RATIOS, {})
    rules = {}
    for axis, size in enumerate(op.output.shape):
        if size is not None and size != x.shape[axis]:
            rules[axis] = Sampling(size=size)
        elif size is None and axis in resized_axes(op.node, len(x.shape)) and ratios.get(axis) != 1:
            rules[axis] = Sampling(scale=float(ratios[axis]) if axis in ratios else None)
    return rules


def _keeping_aspect(op: Operands, x: Tensor) -> dict[int, Sampling]:
    axes = resized_axes(op.node, len(x.shape))
    sizes = fixed(tuple(x.shape[axis] for axis in axes), "it keeps the aspect of a free size")
    choose = min if op.attribute("keep_aspect_ratio_policy") == "not_larger" else max
    scale = float(choose(op.constant(3) / sizes))
    agrees = [math.floor(size * scale) for size in sizes] == [op.output.shape[a] for a in axes]
    supported(agrees, "it keeps the aspect by rounding a size up")
    return dict.fromkeys(axes, Sampling(scale=scale))


def _styled(op: Operands, rule: Sampling) -> Sampling:
    if op.opset < 11:  # the specification leaves these open; they are ONNX Runtime's
        shrinks = (rule.scale or 1) < 1
        return replace(rule, coordinates="asymmetric", nearest="ceil" if shrinks else "floor")
    coordinates = op.attribute("coordinate_transformation_mode", "half_pixel")
    nearest = op.attribute("nearest_mode", "round_prefer_floor")
    supported(coordinates in get_args(Coordinates), f"its coordinates are {coordinates}")
    require_choice("nearest_mode", nearest, get_args(Nearest))
    return replace(rule, coordinates=coordinates, nearest=nearest)


def _like(op: Operands, axes: list[int]) -> str | None:
    """The nearest earlier tensor that has the output's sizes on these axes."""
    if not axes:
        return None
    graph, wanted = op.node.graph, dimensions_of(op.node.outputs[0])
    assert graph is not None
    nodes = list(graph)
    earlier = nodes[: nodes.index(op.node)]
    readers = (node for node in reversed(earlier) if operator_of(node) in LASTING_READERS)
    lasting = [value for node in readers for value in activations(node)]
    others = [node.outputs[0] for node in reversed(earlier) if operator_of(node) in LASTING_READERS]
    for value in (*graph.inputs, *lasting, *others):
        sizes = dimensions_of(value)
        same = len(sizes) == len(wanted) and all(sizes[axis] == wanted[axis] for axis in axes)
        if same and not is_auxiliary(value):
            return name_of(value)
    raise UnsupportedError("its sizes are neither multiples of its input's nor another tensor's")
