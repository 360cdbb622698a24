"""The steps that move codes between maps and row-major buffers."""

from bittrue.cpu.kernels.kernel import Address, Map
from bittrue.cpu.kernels.movement import Copy, Stride
from bittrue.cpu.plan.context import Context
from bittrue.cpu.plan.layout import map_strides, row_major_strides, storage_order
from bittrue.graph import Operator, Reshape, Tensor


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


def copy(
    context: Context,
    owner: Operator | Tensor,
    tensor: Tensor,
    source: Map | Address,
    target: Map | Address,
) -> None:
    """Copy a tensor between its map and a row-major buffer, in either direction."""
    shape, stored = context.shapes[tensor], source if isinstance(source, Map) else target
    assert isinstance(stored, Map)
    reads, writes = (
        map_strides(side, shape, tensor.axis)
        if isinstance(side, Map)
        else row_major_strides(shape, stored.itemsize)
        for side in (source, target)
    )
    axes, run = [axis for axis, size in enumerate(tensor.shape) if size != 1], stored.itemsize
    if axes and axes[-1] == tensor.axis:
        axes, run = axes[:-1], stored.pixel
    loops = tuple(Stride(shape[axis], reads[axis], writes[axis]) for axis in axes)
    origins = (side.origin if isinstance(side, Map) else side for side in (source, target))
    source_origin, target_origin = origins
    context.add(
        owner,
        Copy(source_origin, target_origin, loops, run),
        context.size(tensor) / run if loops else 0,
    )
