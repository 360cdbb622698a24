"""The steps that move codes between maps and row-major buffers."""

from dataclasses import replace

import numpy as np

from bittrue.cpu.kernels.kernel import Address, Buffer, Map, known
from bittrue.cpu.kernels.movement import Copy, Stride, ToOperand
from bittrue.cpu.kernels.product import LINE
from bittrue.cpu.plan.context import Context, allow_overread
from bittrue.cpu.plan.layout import Border, map_strides, row_major_strides, storage_order
from bittrue.cpu.plan.memory import ARENA
from bittrue.graph import Concat, Constant, Operator, Reshape, Shape, Tensor


def plan_reshape(context: Context, layer: Reshape) -> None:
    source, borders = context.maps[layer.input], context.layout.borders
    orders = storage_order(layer.input), storage_order(layer.output)
    same_order = orders[0] == orders[1] and (orders[0] is None or orders[0][1] > 0)
    if same_order and layer.input not in borders and layer.output not in borders:
        context.create(layer.output, source.origin.buffer)
        return
    dense = source.origin
    if orders[0] is not None or layer.input in borders:
        dense = context.temporary(layer.input)
        copy(context, layer, layer.input, source, dense)
    if orders[1] is None and layer.output not in borders:
        context.create(layer.output, dense.buffer)
    else:
        copy(context, layer, layer.output, dense, context.create(layer.output))


def plan_concat(context: Context, layer: Concat) -> None:
    """It copies the parts that were not written in their places."""
    target, position = context.create(layer.output), 0
    strides = map_strides(target, context.shapes[layer.output], layer.output.axis)
    hosts = context.layout.hosts
    for tensor in layer.inputs:
        part = replace(target, origin=target.origin + position * strides[layer.axis])
        host, first = hosts.get(layer.output, (layer.output, 0))
        if layer.axis != tensor.axis or hosts.get(tensor) != (host, first + position):
            copy(context, layer, tensor, context.maps[tensor], part, context.shapes[layer.output])
        position += context.shapes[tensor][layer.axis]


def plan_constant(context: Context, layer: Constant) -> None:
    """It is copied into the arena, where readers may overhang it or write over it."""
    tensor = layer.output
    origin = context.table(layer, "codes", np.moveaxis(layer.codes, tensor.axis, -1))
    stored = Map.dense(tensor.dtype, tensor.channels, context.layout.sizes(tensor), origin)
    copy(context, layer, tensor, stored, context.create(tensor))


def as_operand(context: Context, tensor: Tensor, operand: str) -> Map:
    """A map and its border in this type. A copy is made once for all of its readers."""
    if operand == tensor.dtype:
        return context.maps[tensor]
    if tensor not in context.operands:
        stored, border = context.maps[tensor], context.layout.borders.get(tensor, Border())
        start = stored.at(-border.top, -border.left)
        growth = np.dtype(operand).itemsize // stored.itemsize
        size = known(stored.pitch * (border.top + stored.height + border.bottom))
        target = Address(Buffer(ARENA, size * growth + LINE))
        allow_overread(stored, 0, 0)
        kernel = ToOperand(start, target, stored.dtype, operand, size // stored.itemsize)
        context.add(tensor, kernel, size / 16)
        context.operands[tensor] = replace(
            stored,
            dtype=operand,
            pitch=stored.pitch * growth,
            pixel=stored.pixel * growth,
            origin=target + (stored.origin.offset - start.offset) * growth,
        )
    return context.operands[tensor]


def copy(
    context: Context,
    owner: Operator | Tensor,
    tensor: Tensor,
    source: Map | Address,
    target: Map | Address,
    whole: Shape | None = None,
) -> None:
    """Copy a tensor between maps or row-major buffers; perhaps into part of a `whole` target."""
    shape, stored = context.shapes[tensor], source if isinstance(source, Map) else target
    assert isinstance(stored, Map)
    reads, writes = (
        map_strides(side, sizes, tensor.axis)
        if isinstance(side, Map)
        else row_major_strides(sizes, stored.itemsize)
        for side, sizes in ((source, shape), (target, whole or shape))
    )
    axes, run = [axis for axis, size in enumerate(tensor.shape) if size != 1], stored.itemsize
    if axes[-1:] == [tensor.axis] or (isinstance(source, Map) and isinstance(target, Map)):
        axes, run = [axis for axis in axes if axis != tensor.axis], run * tensor.channels
    while len(axes) > 1 and tensor.shape[axes[-1]] and reads[axes[-1]] == writes[axes[-1]] == run:
        run *= shape[axes.pop()]
    loops = tuple(Stride(shape[axis], reads[axis], writes[axis]) for axis in axes)
    start, end = (side.origin if isinstance(side, Map) else side for side in (source, target))
    cycles = context.size(tensor) / min(run, 16) if loops else 0
    context.add(owner, Copy(start, end, loops, run), cycles)
