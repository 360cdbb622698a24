"""Operators that join tensors or pick some of their values."""

from collections.abc import Mapping

import numpy as np

from bittrue.errors import require
from bittrue.graph.indexing import WHOLE, Cut, Padding, Picks, Rule
from bittrue.importer.nodes import Concat, DepthToSpace, Floats, Node, Select, Shape
from bittrue.importer.operands import Operands, Tensor, fixed, supported, tensor_of
from bittrue.importer.operators.registry import lowers
from bittrue.importer.shuffles import shuffle_order
from bittrue.importer.values import is_needed, operator_of

OPEN_END = 2**31 - 1  # exporters write this or more for "to the end"


def rules_for(x: Tensor, changed: Mapping[int, Rule]) -> tuple[Rule, ...]:
    return tuple(changed.get(axis, WHOLE) for axis in range(len(x.shape)))


def selection(op: Operands, x: Tensor, shape: Shape, rules: Mapping[int, Cut | Picks]) -> Tensor:
    """A new tensor of some of an input's values."""

    def compute(values: Floats) -> Floats:
        for axis, rule in rules.items():
            values = values.take(rule.positions(values.shape[axis]), axis)
        return values

    result = op.view(x, shape, compute)
    op.preceding.append(Select(**op.added(x, output=result), rules=rules_for(x, rules)))
    return result


@lowers("Concat")
def concat(op: Operands) -> list[Node]:
    parts = [
        op.embed(op.constant(i)) if op.is_constant(i) else op.activation(i)
        for i in op.indices
        if not op.is_constant(i) or op.constant(i).size
    ]
    return [Concat(**op.wiring(*parts), axis=op.axis(op.attribute("axis"), op.output))]


@lowers("Split")
def split(op: Operands) -> list[Node]:
    x = op.activation(0)
    axis, count = op.axis(op.attribute("axis", 0), x), len(op.node.outputs)
    sizes = op.integers(1, "split")
    if not sizes:
        (size,) = fixed(x.shape[axis : axis + 1], "it splits a free size into equal parts")
        sizes = [-(-size // count)] * count  # the last may be shorter
    nodes: list[Node] = []
    for index, value in enumerate(op.node.outputs):
        if is_needed(value):
            cut = Cut(sum(sizes[:index]), sum(sizes[: index + 1]))
            wiring = (op.added if nodes else op.wiring)(x, output=tensor_of(value))
            nodes.append(Select(**wiring, rules=rules_for(x, {axis: cut})))
    return nodes


@lowers("Slice")
def slice_axes(op: Operands) -> list[Node]:
    x, starts, ends = op.activation(0), op.integers(1, "starts"), op.integers(2, "ends")
    axes = op.integers(3, "axes") or range(len(starts))
    steps = op.integers(4, "steps") or [1] * len(starts)
    require(len(starts) == len(ends) == len(axes) == len(steps), "its lists differ in length")
    cuts = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        if size := x.shape[op.axis(axis, x)]:
            start = max(start, -size)  # Python would leave a backward slice empty
        cuts[op.axis(axis, x)] = Cut(
            start, None if end * step >= OPEN_END * abs(step) else end, step
        )
    return [Select(**op.wiring(x), rules=rules_for(x, cuts))]


@lowers("Pad")
def pad(op: Operands) -> list[Node]:
    x, pads, mode = op.activation(0), op.integers(1, "pads"), op.attribute("mode", "constant")
    axes = [op.axis(axis, x) for axis in op.integers(3, "axes") or range(len(x.shape))]
    fill = np.ravel(op.constant(2) if op.has(2) else op.attribute("value", 0))
    require(len(pads) == 2 * len(axes), f"pads needs {2 * len(axes)} numbers")
    require(mode in ("constant", "reflect", "edge", "wrap"), f"it has no mode {mode!r}")
    value = float(fill[0]) if fill.size and mode == "constant" else 0.0
    ends = zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True)
    rules = {axis: Padding(before, after, mode) for axis, before, after in ends if before or after}
    # The least code can stand for minus infinity around a map of which only maxima are taken.
    ignored = value == -np.inf and not rules.keys() & {0, 1} and _feeds_only_maxima(op)
    supported(np.isfinite(value) or ignored, "it pads with infinity")
    return [Select(**op.wiring(x), rules=rules_for(x, rules), fill=value)]


def _feeds_only_maxima(op: Operands) -> bool:
    (result,) = op.node.outputs
    return not result.is_graph_output() and {*map(operator_of, result.consumers())} == {"MaxPool"}


@lowers("Gather")
def gather(op: Operands) -> list[Node]:
    x, indices = op.activation(0), op.constant(1)
    axis, picks = op.axis(op.attribute("axis", 0), x), Picks(tuple(indices.ravel().tolist()))
    if size := x.shape[axis]:
        picks.positions(size)  # refuses an index outside the axis
    result = op.output_as((*x.shape[:axis], indices.size, *x.shape[axis + 1 :]))
    return [Select(**op.wiring(x, output=result), rules=rules_for(x, {axis: picks}))]


@lowers("DepthToSpace")
def depth_to_space(op: Operands) -> list[Node]:
    x, block = op.feature_map(), op.attribute("blocksize")
    (channels,) = fixed(x.shape[1:2], "the number of its channels is free")
    require(channels % block**2 == 0, f"{channels} channels do not fill blocks of {block}")
    if op.attribute("mode") == "CRD":
        order = shuffle_order(channels, channels // block**2)
        x = selection(op, x, x.shape, {1: Picks(order)})
    return [DepthToSpace(**op.wiring(x), block=block)]


@lowers("SpaceToDepth")
def space_to_depth(op: Operands) -> list[Node]:
    """A strided slice for each place in the block, which works on a map of free size too."""
    x, block = op.feature_map(), op.attribute("blocksize")
    supported(op.attribute("mode", "DCR") == "DCR", "its mode is not DCR")
    whole = all((size or 0) % block == 0 for size in x.shape[2:])
    require(whole, f"its input {x.shape} does not divide into blocks of {block}")
    shape = x.shape[:2] + op.output.shape[2:]
    parts = [
        selection(op, x, shape, {2: Cut(row, None, block), 3: Cut(column, None, block)})
        for row, column in np.ndindex(block, block)
    ]
    return [Concat(**op.wiring(*parts), axis=1)]
