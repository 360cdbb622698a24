"""The steps that fetch pixels by tables of offsets, which are made anew for each shape."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.kernels import gather
from bittrue.cpu.kernels.kernel import Address, Buffer, Map
from bittrue.cpu.plan.context import Context, allow_overread
from bittrue.cpu.plan.layout import map_strides
from bittrue.cpu.plan.memory import ARENA
from bittrue.cpu.plan.tape import invariant, lifted
from bittrue.graph import DepthToSpace, Interpolate, Operator, Select, Shape, Tensor, Transpose
from bittrue.graph.indexing import FILL, Padding
from bittrue.graph.tensor import planar, without


def plan_select(context: Context, layer: Select) -> None:
    positions = _positions(layer, *(context.shapes[tensor] for tensor in layer.inputs))
    picked, source = invariant(positions[layer.input.axis]), context.maps[layer.input]
    offsets = list(map(_offsets, positions, _strides(context, layer.input)))
    is_run = picked[0] != FILL and (np.diff(picked) == 1).all()
    pads = any(isinstance(rule, Padding) and rule.mode == "constant" for rule in layer.rules)
    allow_overread(source, 0, 0)
    _gather(
        context,
        layer,
        source.at(0, 0, int(picked[0]) if is_run else 0),
        without(offsets, layer.input.axis),
        context.create(layer.output),
        channels=None if is_run else tuple(picked.tolist()),
        fill=context.table(layer, "fill", layer.fill.astype(source.dtype)) if pads else None,
    )


@lifted
def _positions(layer: Select, *shapes: Shape) -> tuple[Array, ...]:
    return tuple(layer.positions(*shapes))


@lifted
def _offsets(positions: Array, stride: int) -> Array:
    return np.where(positions == FILL, gather.OUTSIDE, positions * stride)


@lifted
def _walk(count: int, period: int, step: int, leap: int = 0) -> Array:
    """Offsets that go up by `step`, and start again after each `period`, `leap` further on."""
    laps, within = np.divmod(np.arange(count), period)
    return np.asarray(laps * leap + within * step)


def plan_transpose(context: Context, layer: Transpose) -> None:
    source, borders = context.maps[layer.input], context.layout.borders
    axes = without(layer.order, layer.output.axis)
    moving = [axis for axis in axes if layer.input.shape[axis] != 1]
    if moving == sorted(moving) and layer.input not in borders and layer.output not in borders:
        context.create(layer.output, source.origin.buffer)
        return
    shape, strides = context.shapes[layer.input], _strides(context, layer.input)
    offsets = [_walk(shape[axis], shape[axis], strides[axis]) for axis in axes]
    _gather(context, layer, source.origin, offsets, context.create(layer.output))


def plan_depth_to_space(context: Context, layer: DepthToSpace) -> None:
    samples, _, *sizes = context.shapes[layer.output]
    strides, target = _strides(context, layer.input), context.create(layer.output)
    offsets = [_walk(samples, samples, strides[0])]
    for size, stride, inner in zip(sizes, strides[2:], (layer.block, 1), strict=True):
        offsets.append(_walk(size, layer.block, inner * target.pixel, stride))
    _gather(context, layer, context.maps[layer.input].origin, offsets, target)


def expand(context: Context, layer: Operator, tensor: Tensor) -> Map:
    """A copy of an input that has a pixel for each of the output's."""
    source, axis = context.maps[tensor], tensor.axis
    sizes, full = (without(context.shapes[t], axis) for t in (tensor, layer.output))
    strides = without(_strides(context, tensor), axis)
    offsets = list(map(_walk, full, sizes, strides))
    origin = Address(Buffer(ARENA, math.prod(full) * source.pixel))
    target = Map.dense(source.dtype, source.channels, planar(full), origin)
    _gather(context, layer, source.origin, offsets, target)
    return target


def plan_interpolate(context: Context, layer: Interpolate) -> None:
    shapes, strides = (context.shapes[t] for t in layer.inputs), _strides(context, layer.input)
    rows, columns = map(context.shaped_table, _blends(layer, tuple(strides[2:]), *shapes))
    allow_overread(context.maps[layer.input], 0, 0)
    kernel = gather.Interpolate(
        context.maps[layer.input].origin, rows, columns, context.create(layer.output)
    )
    context.add(layer, kernel, context.size(layer.output))


@lifted
def _blends(layer: Interpolate, strides: Shape, *shapes: Shape) -> tuple[Array, ...]:
    """For the rows and for the columns, each one's two offsets and its weight."""
    tables = [
        np.stack([near * stride, far * stride, weight], 1)
        for (near, far, weight), stride in zip(layer.neighbours(*shapes), strides, strict=True)
    ]
    return (np.zeros((1, 3), np.int64), *tables)[-2:]


def _strides(context: Context, tensor: Tensor) -> list[int]:
    return map_strides(context.maps[tensor], context.shapes[tensor], tensor.axis)


def _gather(
    context: Context,
    layer: Operator,
    source: Address,
    offsets: Sequence[Array],
    target: Map,
    channels: tuple[int, ...] | None = None,
    fill: Address | None = None,
) -> None:
    """`offsets` has each position's bytes, for each axis but the channels'."""
    rows, columns = map(context.shaped_table, _rows_and_columns(*offsets))
    kernel = gather.Gather(source, rows, columns, channels, fill, target)
    context.add(layer, kernel, math.prod(target.sizes) * (2 + target.pixel / 16))


@lifted
def _rows_and_columns(*offsets: Array) -> tuple[Array, Array]:
    none = np.zeros(1, np.int64)
    return reduce(np.add.outer, offsets[:-1], none), offsets[-1] if offsets else none
