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
from bittrue.graph import DepthToSpace, Interpolate, Operator, Select, Tensor, Transpose
from bittrue.graph.indexing import FILL, Padding
from bittrue.graph.tensor import planar, without


def plan_select(context: Context, layer: Select) -> None:
    positions = layer.positions(*(context.shapes[tensor] for tensor in layer.inputs))
    picked, source = positions[layer.input.axis], context.maps[layer.input]
    offsets = [
        np.where(chosen == FILL, gather.OUTSIDE, chosen * stride)
        for chosen, stride in zip(positions, _strides(context, layer.input), strict=True)
    ]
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


def plan_transpose(context: Context, layer: Transpose) -> None:
    source, borders = context.maps[layer.input], context.layout.borders
    axes = without(layer.order, layer.output.axis)
    moving = [axis for axis in axes if layer.input.shape[axis] != 1]
    if moving == sorted(moving) and layer.input not in borders and layer.output not in borders:
        context.create(layer.output, source.origin.buffer)
        return
    shape, strides = context.shapes[layer.input], _strides(context, layer.input)
    offsets = [np.arange(shape[axis]) * strides[axis] for axis in axes]
    _gather(context, layer, source.origin, offsets, context.create(layer.output))


def plan_depth_to_space(context: Context, layer: DepthToSpace) -> None:
    samples, _, *sizes = context.shapes[layer.output]
    strides, target = _strides(context, layer.input), context.create(layer.output)
    offsets = [np.arange(samples) * strides[0]]
    for size, stride, inner in zip(sizes, strides[2:], (layer.block, 1), strict=True):
        outer, within = np.divmod(np.arange(size), layer.block)
        offsets.append(outer * stride + within * inner * target.pixel)
    _gather(context, layer, context.maps[layer.input].origin, offsets, target)


def expand(context: Context, layer: Operator, tensor: Tensor) -> Map:
    """A copy of an input that has a pixel for each of the output's."""
    source, axis = context.maps[tensor], tensor.axis
    sizes, full = (without(context.shapes[t], axis) for t in (tensor, layer.output))
    strides = without(_strides(context, tensor), axis)
    offsets = [
        np.arange(n) % size * stride for n, size, stride in zip(full, sizes, strides, strict=True)
    ]
    origin = Address(Buffer(ARENA, math.prod(full) * source.pixel))
    target = Map.dense(source.dtype, source.channels, planar(full), origin)
    _gather(context, layer, source.origin, offsets, target)
    return target


def plan_interpolate(context: Context, layer: Interpolate) -> None:
    neighbours = layer.neighbours(*(context.shapes[tensor] for tensor in layer.inputs))
    tables = [np.zeros((1, 3), np.int64)] + [
        np.stack([near * stride, far * stride, weight], 1)
        for (near, far, weight), stride in zip(
            neighbours, _strides(context, layer.input)[2:], strict=True
        )
    ]
    rows, columns = map(context.shaped_table, tables[-2:])
    kernel = gather.Interpolate(
        context.maps[layer.input].origin, rows, columns, context.create(layer.output)
    )
    context.add(layer, kernel, context.size(layer.output))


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
    none = np.zeros(1, np.int64)
    rows = context.shaped_table(reduce(np.add.outer, offsets[:-1], none))
    columns = context.shaped_table(offsets[-1] if offsets else none)
    kernel = gather.Gather(source, rows, columns, channels, fill, target)
    context.add(layer, kernel, math.prod(target.sizes) * (2 + target.pixel / 16))
