"""Windows within each channel: depthwise convolution and pools."""

import triton.language as tl

from bittrue.gpu.kernels.epilogue import Sink, fetch_residual, fetch_rows, finish
from bittrue.gpu.kernels.language import (
    Operand,
    add_dot,
    await_maps,
    interleave,
    jit,
    tunable,
    widen,
)
from bittrue.gpu.kernels.windows import Maps, own_runs, tap_pixels

WIDEST_UNROLLED = tl.constexpr(7)  # taps along each of a window's axes


@tunable
def slide(
    source: "Operand",
    padding: "Operand",  # each channel's code off the map
    weights: "Operand",  # int32 [tap, channel], or None to sum
    bias: "Operand",  # None takes the greatest code
    variants: "Operand",  # for each of a sample's windows, the table for its count; or None
    sink: "Sink",
    maps: "Maps",
    STEPS: tl.constexpr,
    FORM: tl.constexpr,
    TOGETHER: tl.constexpr,  # taps along a row whose weights are bytes of the first one's
    STRIP: tl.constexpr,
    ROWS: tl.constexpr,
    RUN: tl.constexpr,
    size_class: "Operand" = 0,
) -> None:
    """A thread takes a strip of outputs, one below another, which share most of their loads."""
    strip, channel = own_runs(FORM.channels, ROWS, RUN)
    strips = (maps.output_height + STRIP - 1) // STRIP
    line, x = strip // maps.output_width, strip % maps.output_width
    sample, y = line // strips, line % strips * STRIP
    exists = sample < maps.pixels // (maps.output_height * maps.output_width)
    start = tl.where(exists, sample, 0) * (maps.height * maps.width)
    top, left = y * STEPS.row_stride - maps.top, x * STEPS.column_stride - maps.left
    outside = tl.load(padding + channel)
    initial = outside.to(tl.int32) if bias is None else tl.load(bias + channel)
    totals = (initial,) * STRIP
    await_maps()

    if STEPS.down <= WIDEST_UNROLLED and STEPS.across <= WIDEST_UNROLLED:
        for across in tl.static_range(0, tl.constexpr(STEPS.across), TOGETHER):
            totals = _add_taps(
                *(totals, source, outside, weights, bias, channel, start, top, left, 0, across),
                *(maps, STEPS, FORM.channels, STEPS.down, min(TOGETHER, STEPS.across - across)),
            )
    else:
        for tap in range(STEPS.down * STEPS.across):
            totals = _add_taps(
                *(totals, source, outside, weights, bias, channel, start, top, left),
                *(tap // STEPS.across, tap % STEPS.across, maps, STEPS, FORM.channels, 1, 1),
            )

    results: "Operand" = ()
    for n in tl.static_range(STRIP):
        window, inside = (y + n) * maps.output_width + x, exists & (y + n < maps.output_height)
        place = (sample * maps.output_height * maps.output_width + window) * FORM.channels + channel
        if bias is None:
            codes = totals[n].to(source.dtype.element_ty)
        else:
            variant = 0
            if variants is not None:
                variant = tl.load(variants + window, inside, 0)
            residual = fetch_residual(sink, place, inside)
            rows = fetch_rows(sink, channel, variant, FORM)
            codes = finish(totals[n], residual, rows, sink, channel, FORM)
        results += ((place, codes, inside),)
    for n in tl.static_range(STRIP):  # last, since no load is shared across a store
        tl.store(sink.output + results[n][0], results[n][1], results[n][2])


@jit
def _add_taps(
    totals: "Operand",
    source: "Operand",
    outside: "Operand",
    weights: "Operand",
    bias: "Operand",
    channel: "Operand",
    start: "Operand",
    top: "Operand",
    left: "Operand",
    y: "Operand",
    x: "Operand",
    maps: "Maps",
    STEPS: tl.constexpr,
    CHANNELS: tl.constexpr,
    TAPS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> "Operand":
    """Add `TAPS` by `WIDTH` taps, from (y, x) on, to each of a strip's totals."""
    results: "Operand" = ()
    for n in tl.static_range(len(totals)):
        total = totals[n]
        for tap in tl.static_range(tl.constexpr(TAPS)):
            down = n * STEPS.row_stride + (y + tap) * STEPS.row_dilation
            line: "Operand" = ()
            for step in tl.static_range(tl.constexpr(WIDTH)):
                across = (x + step) * STEPS.column_dilation
                corner, reach, found = tap_pixels(start, top, left, down, across, maps, STEPS)
                place = source + (corner * CHANNELS + channel) + reach * CHANNELS
                line += (tl.load(place, found, outside),)
            if bias is None:
                total = tl.maximum(total, widen(line[0]))
            elif weights is None:
                total += line[0].to(tl.int32)
            else:
                factors = tl.load(weights + channel + ((y + tap) * STEPS.across + x) * CHANNELS)
                if WIDTH == 1:
                    total += line[0].to(tl.int32) * factors
                else:
                    quads = interleave(line[0], line[1], line[2 % WIDTH], line[3 % WIDTH])
                    total = add_dot(total, quads, factors)
        results += (total,)
    return results


@tunable
def pool_map(
    source: "Operand",
    bias: "Operand",  # None takes the greatest code
    sink: "Sink",
    pixels: "Operand",  # of one sample
    FORM: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    size_class: "Operand" = 0,
) -> None:
    """A task takes some channels of one sample."""
    blocks: tl.constexpr = (FORM.channels + COLUMNS - 1) // COLUMNS
    least: tl.constexpr = -(2 ** (source.dtype.element_ty.primitive_bitwidth - 1))
    sample = tl.program_id(0) // blocks
    channel = tl.program_id(0) % blocks * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    known = channel < FORM.channels
    if bias is None:
        total = tl.full((ROWS, COLUMNS), least, tl.int32)
    else:
        total = tl.zeros((ROWS, COLUMNS), bias.dtype.element_ty)
        within = channel % FORM.channels
        initial, rows = tl.load(bias + within), fetch_rows(sink, within, 0, FORM)
    await_maps()
    for first in tl.range(0, pixels, ROWS, loop_unroll_factor=4):
        pixel = first + tl.arange(0, ROWS)[:, None]
        place = (sample * pixels + pixel) * FORM.channels + channel
        codes = tl.load(source + place, known & (pixel < pixels), least if bias is None else 0)
        total = tl.maximum(total, codes) if bias is None else total + codes
    if bias is None:
        result = tl.max(total, 0, keep_dims=True).to(source.dtype.element_ty)
    else:
        result = finish(initial + tl.sum(total, 0, keep_dims=True), 0, rows, sink, within, FORM)
    tl.store(sink.output + sample * FORM.channels + channel, result, known)
