"""Convolution as an implicit matrix product on tensor cores."""

import triton.language as tl

from bittrue.gpu.kernels.epilogue import Sink, fetch_residual, finish
from bittrue.gpu.kernels.language import Operand, await_maps, jit, tunable
from bittrue.gpu.kernels.windows import Maps, corners, tap_pixels

PADDING_PIXELS = tl.constexpr(128)  # were there one, all would queue for its line of the cache


@tunable
def convolve(
    source: "Operand",
    padding: "Operand",  # pixels of zero points; None if each output has its own input pixel
    weights: "Operand",  # int8 [group and output, tap and input], each row padded to `LENGTH`
    bias: "Operand",  # None leaves plain sums
    sink: "Sink",
    maps: "Maps",
    STEPS: tl.constexpr,
    GROUPS: tl.constexpr,
    INPUTS: tl.constexpr,  # of a group, as are the outputs
    OUTPUTS: tl.constexpr,
    LENGTH: tl.constexpr,
    WIDE: tl.constexpr,  # whether the shifted sums might not fit 32 bits
    FORM: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    size_class: "Operand" = 0,
) -> None:
    blocks: tl.constexpr = (OUTPUTS + COLUMNS - 1) // COLUMNS
    run: tl.constexpr = min(INPUTS & -INPUTS, 16)
    task = tl.program_id(0)
    group, block = task // blocks % GROUPS, task % blocks
    row, lane = tl.arange(0, ROWS)[:, None], tl.arange(0, DEPTH)
    pixel, output = task // (blocks * GROUPS) * ROWS + row, block * COLUMNS + tl.arange(0, COLUMNS)
    place = pixel * FORM.channels + group * OUTPUTS + output[None, :]
    inside = (pixel < maps.pixels) & (output < OUTPUTS)[None, :]
    # Whatever lies past an end repeats something within it, so that loads need no masks.
    pixel = tl.minimum(pixel, maps.pixels - 1)
    channel = group * OUTPUTS + output[None, :] % OUTPUTS
    start, top, left = corners(pixel, maps, STEPS)
    filters = weights + channel.to(tl.int64) * LENGTH + lane[:, None]
    await_maps()
    residual = fetch_residual(sink, place, inside)

    sums = tl.zeros((ROWS, COLUMNS), tl.int64 if WIDE else tl.int32)
    high_sums = tl.zeros_like(sums)
    for first in range(0, LENGTH, DEPTH):
        unit = (first + lane[None, :]) // run
        tap = unit // (INPUTS // run)
        offset = group * INPUTS + unit % (INPUTS // run) * run + lane[None, :] % run
        if padding is None:
            codes = tl.load(source + (pixel * (GROUPS * INPUTS) + offset))
        else:
            y, x = tap // STEPS.across, tap % STEPS.across
            under, found = tap_pixels(start, top, left, y, x, maps, STEPS)
            spare = (task * 8 + row % 8) % PADDING_PIXELS
            pixels = tl.where(found, source, padding)
            codes = tl.load(pixels + (tl.where(found, under, spare) * (GROUPS * INPUTS) + offset))
        if LENGTH % DEPTH == 0:
            factors = tl.load(filters + first)
        else:
            factors = tl.load(filters + first, first + lane[:, None] < LENGTH, 0)
        if source.dtype.element_ty == tl.int16:
            # A word is 256 times its high byte, plus its low byte made signed, plus 128.
            high_sums = _add_products(high_sums, (codes >> 8).to(tl.int8), factors)
            codes = (codes ^ 128).to(tl.int8)
        sums = _add_products(sums, codes, factors)

    if bias is not None:
        total = tl.load(bias + channel) + sums
        if source.dtype.element_ty == tl.int16:
            total += high_sums.to(total.dtype) * 256
        sums = finish(total, residual, sink, channel, 0, FORM)
    tl.store(sink.output + place, sums, inside)


@jit
def _add_products(sums: "Operand", codes: "Operand", factors: "Operand") -> "Operand":
    if sums.dtype == tl.int64:
        sums += tl.dot(codes, factors, out_dtype=tl.int32)
    else:
        sums = tl.dot(codes, factors, sums, out_dtype=tl.int32)
    return sums
