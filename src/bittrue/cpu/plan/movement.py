"""The steps that move codes between maps and row-major buffers."""

from dataclasses import replace

import numpy as np

from bittrue.cpu.kernels.kernel import Address, Buffer, Map, known
from bittrue.cpu.kernels.movement import ToOperand
from bittrue.cpu.kernels.product import LINE
from bittrue.cpu.plan.context import Context, allow_overread
from bittrue.cpu.plan.copying import copy, copy_along, reshaping_loops
from bittrue.cpu.plan.layout import Border, map_strides, storage_order
from bittrue.cpu.plan.memory import ARENA
from bittrue.graph import Concat, Constant, Reshape, Tensor


def plan_reshape(context: Context, layer: Reshape) -> None:
    source, borders = context.maps[layer.input], context.layout.borders
    orders = storage_order(layer.input), storage_order(layer.output)
    same_order = orders[0] == orders[1] and (orders[0] is None or orders[0][1] > 0)
    if same_order and layer.input not in borders and layer.output not in borders:
        context.create(layer.output, source.origin.buffer)
        return
    is_fixed = not context.graph.has_free_sizes
    needs_two = all(
        order or tensor in borders
        for order, tensor in zip(orders, (layer.input, layer.output), strict=True)
    )
    if is_fixed and needs_two:
        context.create(layer.output)
        if loops := reshaping_loops(context, layer.input, layer.output):
            copy_along(context, layer, loops)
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
