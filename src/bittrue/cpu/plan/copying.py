"""The step that copies a tensor, in the longest runs that both of its layouts have."""

import numpy as np

from bittrue.cpu.kernels.kernel import Address, Kernel, Map, known
from bittrue.cpu.kernels.movement import Copy, Stride, TransposingCopy
from bittrue.cpu.plan.context import Context, is_free
from bittrue.cpu.plan.layout import map_strides, row_major_strides
from bittrue.graph import Operator, Shape, Tensor

SQUARE_BYTES = 16  # along a side; wider shuffles would cross a register's halves
LEAST_SIDE = 4


def copy(
    context: Context,
    owner: Operator | Tensor,
    tensor: Tensor,
    source: Map | Address,
    target: Map | Address,
    whole: Shape | None = None,
) -> None:
    """Copy a tensor between maps or row-major buffers; perhaps into part of a `whole` target."""
    stored = source if isinstance(source, Map) else target
    assert isinstance(stored, Map)
    shape, run = context.shapes[tensor], stored.itemsize
    reads, writes = (
        map_strides(side, sizes, tensor.axis)
        if isinstance(side, Map)
        else row_major_strides(sizes, run)
        for side, sizes in ((source, shape), (target, whole or shape))
    )
    start, end = (side.origin if isinstance(side, Map) else side for side in (source, target))
    axes = [axis for axis, size in enumerate(tensor.shape) if size != 1]
    if axes[-1:] == [tensor.axis] or (isinstance(source, Map) and isinstance(target, Map)):
        axes, run = [axis for axis in axes if axis != tensor.axis], run * tensor.channels
    while len(axes) > 1 and tensor.shape[axes[-1]] and reads[axes[-1]] == writes[axes[-1]] == run:
        run *= shape[axes.pop()]
    loops = tuple(Stride(shape[axis], reads[axis], writes[axis]) for axis in axes)
    _add(context, owner, tensor, stored.dtype, Copy(start, end, loops, run))


def reshaping_loops(context: Context, before: Tensor, after: Tensor) -> list[Stride] | None:
    """One walk over both maps of a reshape, if their axes split into the same factors."""
    sides = []
    for tensor in before, after:
        shape = context.shapes[tensor]
        strides = map_strides(context.maps[tensor], shape, tensor.axis)
        sides.append([axis for axis in zip(shape, strides, strict=True) if axis[0] > 1])
    loops = []
    while all(sides):
        (_, read), (_, write) = innermost = [side.pop() for side in sides]
        count = min(size for size, _ in innermost)
        for side, (size, stride) in zip(sides, innermost, strict=True):
            if size % count:
                return None
            side += [(size // count, stride * count)] if size > count else []
        loops.append(Stride(count, read, write))
    return loops


def copy_along(context: Context, layer: Operator, loops: list[Stride]) -> None:
    """From a layer's input to its output."""
    source, target = context.maps[layer.input], context.maps[layer.output]
    loops, run = _merged(loops), source.itemsize
    if len(loops) > 1 and loops[-1].source == loops[-1].target == run:
        run *= known(loops.pop().count)
    _add(
        context,
        layer,
        layer.input,
        source.dtype,
        Copy(source.origin, target.origin, tuple(loops), run),
    )


def _add(
    context: Context, owner: Operator | Tensor, tensor: Tensor, dtype: str, plain: Copy
) -> None:
    may_turn = not (
        context.graph.has_free_sizes or is_free(owner) or context.isa.is_microcontroller
    )
    turning = _transposing(plain, dtype) if may_turn else None
    cycles = context.size(tensor) / min(4 if turning else plain.run, 16) if plain.loops else 0
    kernel: Kernel = turning or plain
    context.add(owner, kernel, cycles)


def _merged(loops: list[Stride]) -> list[Stride]:
    """In the source's order, each joined with any that goes on where it ends."""
    merged: list[Stride] = []
    for loop in sorted(loops, key=lambda loop: known(loop.source)):
        last = merged[-1] if merged else Stride(0, 0, 0)
        if (loop.source, loop.target) == (last.count * last.source, last.count * last.target):
            merged[-1] = Stride(last.count * loop.count, last.source, last.target)
        else:
            merged.append(loop)
    return merged[::-1]


def _transposing(plain: Copy, dtype: str) -> TransposingCopy | None:
    """In place of a copy that moves one code at a time."""
    itemsize, loops = np.dtype(dtype).itemsize, _merged(list(plain.loops))
    read = next((loop for loop in loops if loop.source == itemsize != loop.target), None)
    written = next((loop for loop in loops if loop.target == itemsize != loop.source), None)
    if plain.run > itemsize or read is None or written is None:
        return None
    most = min(SQUARE_BYTES // itemsize, known(read.count), known(written.count))
    if most < LEAST_SIDE:
        return None
    around = tuple(loop for loop in loops if loop not in (read, written))
    side = 1 << most.bit_length() - 1
    return TransposingCopy(plain.source, plain.target, around, read, written, dtype, side)
