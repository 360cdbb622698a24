"""Maxima, means and sums over windows, whole maps, or one axis."""

import numpy as np

from bittrue.errors import require
from bittrue.graph.elementwise import MOST_TERMS
from bittrue.graph.indexing import Cut
from bittrue.graph.window import LARGEST_EXTENT, Window
from bittrue.importer.nodes import AveragePool, MaxPool, Node, Transpose
from bittrue.importer.operands import Operands, Tensor, fixed, require_map, supported
from bittrue.importer.operators.arithmetic import affine
from bittrue.importer.operators.movement import selection
from bittrue.importer.operators.registry import lowers

CHANNELS_FIRST = (0, 3, 1, 2)


@lowers("MaxPool")
def max_pool(op: Operands) -> list[Node]:
    x = op.feature_map()
    return [MaxPool(**op.wiring(x), window=op.window(x))]


@lowers("AveragePool")
def average_pool(op: Operands) -> list[Node]:
    x, count_padding = op.feature_map(), bool(op.attribute("count_include_pad"))
    return [AveragePool(**op.wiring(x), window=op.window(x), count_padding=count_padding)]


@lowers("GlobalAveragePool", "GlobalMaxPool")
def global_pool(op: Operands) -> list[Node]:
    x = op.activation(0)
    return _reduce(op, x, set(range(2, len(x.shape))))


@lowers("ReduceMean", "ReduceMax", "ReduceSum")
def reduction(op: Operands) -> list[Node]:
    x = op.activation(0)
    axes = {op.axis(axis, x) for axis in op.integers(1, "axes")}
    supported(axes, "it names no axes")
    operator, spatial = op.node.op_type, min(axes) >= 2 and len(x.shape) in (3, 4)
    if len(axes) == 1 and (operator == "ReduceSum" or (operator == "ReduceMean" and not spatial)):
        return _sum_of_slices(op, x, axes.pop())
    supported(operator != "ReduceSum", "it sums over several axes")
    if axes == {1, 2} and len(x.shape) == len(CHANNELS_FIRST):
        shape = tuple(x.shape[axis] for axis in CHANNELS_FIRST)
        planes = op.view(x, shape, lambda values: np.transpose(values, CHANNELS_FIRST))
        op.preceding.append(Transpose(**op.added(x, output=planes), order=CHANNELS_FIRST))
        x, axes = planes, {2, 3}
    supported(min(axes) >= 2, "it reduces other axes than the spatial ones")
    return _reduce(op, x, axes)


def _sum_of_slices(op: Operands, x: Tensor, axis: int) -> list[Node]:
    """As where a few branches are stacked, weighted and summed."""
    count = x.shape[axis] or 0
    supported(1 <= count <= MOST_TERMS, f"its axis is free, or longer than {MOST_TERMS}")
    kept = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    parts = [selection(op, x, kept, {axis: Cut(index, index + 1)}) for index in range(count)]
    factor = 1 / count if op.node.op_type == "ReduceMean" else 1
    return [affine(op, parts, [factor] * count, output=op.output_as(kept))]


def _reduce(op: Operands, x: Tensor, axes: set[int]) -> list[Node]:
    require_map(x)
    require(axes, "its input has no spatial axis")
    supported(x.shape[1], "the number of its channels is free")
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    window = None
    if set(kept[2:]) != {1}:
        sizes = tuple(x.shape[axis] if axis in axes else 1 for axis in (2, 3))
        kernel = fixed(sizes, "it reduces one axis of a map, and that axis is free")
        supported(max(kernel) <= LARGEST_EXTENT, "its axis is too long for a window")
        window = Window(kernel, (1, 1), (1, 1), ((0, 0), (0, 0)))
    kind = MaxPool if "Max" in op.node.op_type else AveragePool
    return [kind(**op.wiring(x, output=op.output_as(kept)), window=window)]
