"""Sums and products of maps, and linear resizing."""

import triton.language as tl

from bittrue.arith import pieces
from bittrue.gpu.kernels.epilogue import Sink, finish
from bittrue.gpu.kernels.formulas import blend, shift_half_even
from bittrue.gpu.kernels.language import Operand, jit
from bittrue.gpu.kernels.windows import Maps, own_block

BLEND_BITS = tl.constexpr(pieces.BLEND_BITS)


@jit
def combine(
    sources: "Operand",
    places: "Operand",  # int32 [source, output pixel]: the source's pixel, within one sample
    sample_sizes: "Operand",  # int64 [source]
    factors: "Operand",  # int64 [source, channel]: multipliers, or for a product, zero points
    bias: "Operand",  # None makes a product
    sink: "Sink",
    sample_pixels: "Operand",
    pixels: "Operand",
    CHANNELS: tl.constexpr,
    SINGLES: tl.constexpr,  # a bit for each source that has one channel for all
    CURVE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    down, along = own_block(CHANNELS, ROWS, COLUMNS)
    pixel, channel = down[:, None], along[None, :]
    inside = (pixel < pixels) & (channel < CHANNELS)
    total = tl.full((ROWS, COLUMNS), 1, tl.int64)
    if bias is not None:
        total *= tl.load(bias + channel, channel < CHANNELS, 0)
    for n in tl.static_range(len(sources)):
        start = pixel // sample_pixels * tl.load(sample_sizes + n)
        start += tl.load(places + n * sample_pixels + pixel % sample_pixels)
        place = start + channel * 0 if (SINGLES >> n) & 1 else start * CHANNELS + channel
        codes = tl.load(sources[n] + place, inside, 0).to(tl.int64)
        factor = tl.load(factors + n * CHANNELS + channel, channel < CHANNELS, 0)
        total = total * (codes - factor) if bias is None else total + codes * factor
    finish(total, sink, pixel, channel, inside, 0, CHANNELS, CURVE)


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
    first = (line // maps.output_height).to(tl.int64) * maps.height
    pitch = maps.width * CHANNELS
    near = _along_row(source + (first + tl.load(row)) * pitch + channel, column, inside, CHANNELS)
    far = _along_row(
        source + (first + tl.load(row + 1)) * pitch + channel, column, inside, CHANNELS
    )
    codes = shift_half_even(
        blend(near, far, tl.load(row + 2)), tl.full((), 2 * BLEND_BITS, tl.int64)
    )
    tl.store(
        target + pixel.to(tl.int64) * CHANNELS + channel, codes.to(target.dtype.element_ty), inside
    )


@jit
def _along_row(
    line: "Operand", column: "Operand", inside: "Operand", CHANNELS: tl.constexpr
) -> "Operand":
    near = tl.load(line + tl.load(column) * CHANNELS, inside, 0).to(tl.int64)
    far = tl.load(line + tl.load(column + 1) * CHANNELS, inside, 0).to(tl.int64)
    return blend(near, far, tl.load(column + 2))
