"""The launches that move codes, and that convert between maps and row-major tensors."""

import math
from typing import Any

import numpy as np
import triton
import triton.language as tl

from bittrue import graph as g
from bittrue.arith.lanes import Array
from bittrue.gpu.kernels import movement
from bittrue.gpu.plan.context import STORED_TYPES, Buffer, Context, excess
from bittrue.graph.tensor import without
from bittrue.reference.arithmetic import STORED
from bittrue.reference.executor import EVALUATORS

BLOCK_VALUES = 1024
LONGEST_RUN = 16
SOURCE_STEP = 1 << 32  # between the numbers given to two inputs' values; codes lie below it


def fetch_addresses(context: Context) -> None:
    count = len(context.addresses)
    sizes = {"COUNT": count, "ROWS": triton.next_power_of_2(count)}
    context.launch(movement.fetch, 1, context.host_addresses, context.addresses, **sizes)


def move(context: Context, layer: g.Operator) -> None:
    """Where each value goes is found by running the reference on the values' numbers."""
    moves = context.once((layer, "moves"), lambda: _moves(context, layer), shaped=True)
    if moves is None:
        context.maps[layer.output] = context.maps[layer.input]
        return
    target, size = context.create(layer.output), math.prod(context.shapes[layer.output])
    for origin, reads, writes, run in moves:
        source, pitch = origin, 0
        if isinstance(origin, g.Tensor):
            source, pitch = context.maps[origin], math.prod(context.shapes[origin])
        total, rows = context.samples * len(reads), BLOCK_VALUES // run
        context.launch(
            *(movement.move, triton.cdiv(total, rows), source, target, reads, writes),
            *(len(reads), pitch // run, size // run, total),
            RUN=run,
            ROWS=rows,
        )


def _moves(context: Context, layer: g.Operator) -> tuple[Any, ...] | None:
    """None if nothing changes its place."""
    numbers = []
    for number, tensor in enumerate(layer.inputs, 1):
        shape, axis = context.shapes[tensor], tensor.axis if tensor.codes else 0
        stored = np.arange(math.prod(shape)).reshape(*without(shape, axis), -1)
        numbers.append(np.moveaxis(stored, -1, axis) + number * SOURCE_STEP)
    moved = EVALUATORS[type(layer)](layer, STORED, *numbers).output.astype(np.int64)
    moved = np.moveaxis(moved, layer.output.axis, -1).ravel()
    if numbers and np.array_equal(moved, np.arange(numbers[0].size) + SOURCE_STEP):
        return None
    origins, moves = np.maximum(moved // SOURCE_STEP, 0), []
    for number in np.unique(origins).tolist():
        (writes,) = np.nonzero(origins == number)
        origin: g.Tensor | Array
        if number:
            origin, reads = layer.inputs[number - 1], moved[writes] % SOURCE_STEP
            size = numbers[number - 1].size
        else:
            codes = moved[writes] - excess(layer.output)
            origin, size = codes.astype(STORED_TYPES[layer.output.dtype]), len(writes)
            reads = np.arange(size)
        run = math.gcd(LONGEST_RUN, size, moved.size, *map(_run, (reads, writes)))
        moves.append((origin, *((p[::run] // run).astype(np.int32) for p in (reads, writes)), run))
    return tuple(moves)


def _run(places: Array) -> int:
    """The greatest length for which the places are aligned runs of adjacent values."""
    (starts,) = np.nonzero(np.diff(places, prepend=-2) != 1)
    return math.gcd(len(places), int(np.gcd.reduce(starts)), int(np.gcd.reduce(places[starts])))


def quantize(context: Context, layer: g.Quantize) -> None:
    codes = layer.output
    scales, offsets = context.once(
        (layer, "scales"), lambda: (codes.quantization.scale, layer.offset)
    )
    fault = context.faults[context.graph.operators.index(layer) :]
    _convert(
        context,
        codes,
        layer.input,
        context.create(codes),
        scales,
        offsets,
        context.zero_points(codes),
        fault,
    )


def dequantize(context: Context, layer: g.Dequantize) -> None:
    codes = layer.input
    scales = context.once((layer, "scales"), lambda: codes.quantization.scale)
    _convert(
        context, codes, layer.output, context.maps[codes], scales, None, context.zero_points(codes)
    )


def copy_in(context: Context, tensor: g.Tensor) -> None:
    zeros = _plain_zeros(context, tensor, tensor)
    _convert(context, tensor, tensor, context.create(tensor), None, zeros, zeros)


def copy_out(context: Context, like: g.Tensor, tensor: g.Tensor, stored: Buffer) -> None:
    """From a map in the layout of `like`."""
    _convert(context, like, tensor, stored, None, None, _plain_zeros(context, like, tensor))


def _plain_zeros(context: Context, like: g.Tensor, tensor: g.Tensor) -> Buffer:
    """How code 0 is stored."""
    zero = 0 if tensor.codes is None else -excess(tensor)
    return context.once((tensor, "code 0"), lambda: np.full(like.channels, zero, np.int32))


def _convert(
    context: Context,
    codes: g.Tensor,
    dense: g.Tensor,
    stored: Buffer,
    scales: Buffer,
    offsets: Buffer,
    zero_points: Buffer,
    fault: Buffer = None,
) -> None:
    """A caller's own arrays are reached through their addresses, which change between replays."""
    ports, pixels = context.graph.ports, context.pixels(codes)
    if dense in ports:
        place = context.addresses[ports.index(dense) :]
    else:
        place = context.create(dense) if offsets is None else context.maps[dense]
    is_bits = scales is None and dense.codes is None
    context.over_blocks(
        *(movement.convert, pixels, context.pitch(codes), BLOCK_VALUES),
        *(stored, place, scales, offsets, zero_points, fault),
        *(context.size(math.prod(context.shapes[codes][codes.axis + 1 :])), pixels),
        USED=codes.channels,
        DENSE_TYPE=tl.int32 if is_bits else getattr(tl, dense.dtype),
        INDIRECT=dense in ports,
    )
