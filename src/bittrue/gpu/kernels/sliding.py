"""Windows within each channel: depthwise convolution and pools."""

import triton.language as tl

from bittrue.gpu.kernels.epilogue import Sink, finish
from bittrue.gpu.kernels.language import Operand, jit
from bittrue.gpu.kernels.windows import Maps, corners, own_block, tap_pixels


@jit
def slide(
    source: "Operand",
    zero_points: "Operand",  # None takes the greatest code
    weights: "Operand",  # [tap, channel], or None to sum
    bias: "Operand",
    variants: "Operand",  # for each of a sample's windows, the table for its count; or None
    sink: "Sink",
    maps: "Maps",
    taps: "Operand",
    across: "Operand",  # the window's width: a whole map's is not known sooner
    STEPS: tl.constexpr,
    CHANNELS: tl.constexpr,
    WIDE: tl.constexpr,
    CURVE: tl.constexpr,
    TOGETHER: tl.constexpr,  # taps
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    down, along = own_block(CHANNELS, ROWS, COLUMNS)
    pixel, channel = down[:, None, None], along[None, None, :]
    known = channel < CHANNELS
    inside = (pixel < maps.pixels) & known
    start, top, left = corners(pixel, maps, STEPS)
    least: tl.constexpr = -(2 ** (source.dtype.element_ty.primitive_bitwidth - 1))
    kind: tl.constexpr = tl.int64 if WIDE else tl.int32
    total = tl.full((ROWS, TOGETHER, COLUMNS), least if zero_points is None else 0, kind)
    for first in range(0, taps, TOGETHER):
        tap = first + tl.arange(0, TOGETHER)[None, :, None]
        under, found = tap_pixels(start, top, left, tap // across, tap % across, maps, STEPS)
        found = found & inside & (tap < taps)
        codes = tl.load(source + under * CHANNELS + channel, found, least).to(tl.int32)
        if zero_points is None:
            total = tl.maximum(total, codes)
        else:
            terms = tl.where(found, codes - tl.load(zero_points + channel, known, 0), 0)
            if weights is not None:
                terms *= tl.load(weights + tap * CHANNELS + channel, known & (tap < taps), 0)
            total += terms
    if zero_points is None:
        greatest = tl.max(total, 1, keep_dims=True).to(source.dtype.element_ty)
        tl.store(sink.output + pixel.to(tl.int64) * CHANNELS + channel, greatest, inside)
    else:
        sums = tl.load(bias + channel, known, 0) + tl.sum(total, 1, keep_dims=True)
        variant = 0
        if variants is not None:
            variant = tl.load(variants + pixel % (maps.output_height * maps.output_width))
        finish(sums, sink, pixel, channel, inside, variant, CHANNELS, CURVE)
