"""Sums and products of maps, and linear resizing."""

import triton.language as tl

from bittrue.arith import pieces
from bittrue.gpu.kernels.epilogue import Sink, finish
from bittrue.gpu.kernels.formulas import blend, shift_half_even
from bittrue.gpu.kernels.language import Operand, await_maps, jit
from bittrue.gpu.kernels.windows import Maps, own_block, own_runs

BLEND_BITS = tl.constexpr(pieces.BLEND_BITS)


@jit
def combine(
    sources: "Operand",
    places: "Operand",  # for each source: None, or its pixel for each of a sample's output pixels
    sample_sizes: "Operand",  # each source's pixels
    factors: "Operand",  # int32 [source, channel]: multipliers, or for a product, zero points
    bias: "Operand",  # None makes a product
    sink: "Sink",
    sample_pixels: "Operand",
    pixels: "Operand",
    SINGLES: tl.constexpr,  # a bit for each source that has one channel for all
    WIDE: tl.constexpr,
    FORM: tl.constexpr,
    STRIP: tl.constexpr,
    ROWS: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    """A thread takes a strip of pixels, which share their constants."""
    strip, channel = own_runs(FORM.channels, ROWS, RUN)
    await_maps()
    results: "Operand" = ()
    for step in tl.static_range(STRIP):
        pixel = tl.minimum(strip * STRIP + step, pixels - 1)
        total = tl.full((ROWS, RUN), 1, tl.int64 if WIDE else tl.int32)
        if bias is not None:
            total *= tl.load(bias + channel)
        for n in tl.static_range(len(sources)):
            start = pixel
            if places[n] is not None:
                start = pixel // sample_pixels * sample_sizes[n]
                start += tl.load(places[n] + pixel % sample_pixels)
            place = start if (SINGLES >> n) & 1 else start * FORM.channels + channel
            codes = tl.load(sources[n] + place).to(total.dtype)
            factor = tl.load(factors + n * FORM.channels + channel)
            total = total * (codes - factor) if bias is None else total + codes * factor
        results += (finish(total, 0, sink, channel, 0, FORM),)
    for step in tl.static_range(STRIP):  # last, since no load is shared across a store
        pixel = strip * STRIP + step
        tl.store(sink.output + pixel * FORM.channels + channel, results[step], pixel < pixels)


@jit
def interpolate(
    source: "Operand",
    rows: "Operand",  # int32 [row]: the near and the far neighbour, and the far one's weight
    columns: "Operand",
    target: "Operand",
    maps: "Maps",
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Codes are stored less an even number, which moves no tie."""
    down, along = own_block(CHANNELS, ROWS, COLUMNS)
    pixel, channel = down[:, None], along[None, :]
    inside, line = (pixel < maps.pixels) & (channel < CHANNELS), pixel // maps.output_width
    row, column = rows + line % maps.output_height * 3, columns + pixel % maps.output_width * 3
    first = line // maps.output_height * maps.height
    pitch = maps.width * CHANNELS
    await_maps()
    near = _along_row(source + (first + tl.load(row)) * pitch + channel, column, inside, CHANNELS)
    far = _along_row(
        source + (first + tl.load(row + 1)) * pitch + channel, column, inside, CHANNELS
    )
    codes = shift_half_even(
        blend(near, far, tl.load(row + 2)), tl.full((), 2 * BLEND_BITS, tl.int64)
    )
    tl.store(target + pixel * CHANNELS + channel, codes.to(target.dtype.element_ty), inside)


@jit
def _along_row(
    line: "Operand", column: "Operand", inside: "Operand", CHANNELS: tl.constexpr
) -> "Operand":
    near = tl.load(line + tl.load(column) * CHANNELS, inside, 0).to(tl.int64)
    far = tl.load(line + tl.load(column + 1) * CHANNELS, inside, 0).to(tl.int64)
    return blend(near, far, tl.load(column + 2))
