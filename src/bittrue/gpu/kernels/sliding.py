"""Windows within each channel: depthwise convolution and pools."""

import triton.language as tl

from bittrue.gpu.kernels.epilogue import Sink, fetch_residual, finish
from bittrue.gpu.kernels.language import Operand, await_maps, jit, tunable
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
        for across in tl.static_range(tl.constexpr(STEPS.across)):
            totals = _add_column(
                *(totals, source, outside, weights, bias, channel, start, top, left, 0, across),
                *(maps, STEPS, FORM.channels, STEPS.down),
            )
    else:
        for tap in range(STEPS.down * STEPS.across):
            totals = _add_column(
                *(totals, source, outside, weights, bias, channel, start, top, left),
                *(tap // STEPS.across, tap % STEPS.across, maps, STEPS, FORM.channels, 1),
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
            codes = finish(totals[n], residual, sink, channel, variant, FORM)
        results += ((place, codes, inside),)
    for n in tl.static_range(STRIP):  # last, since no load is shared across a store
        tl.store(sink.output + results[n][0], results[n][1], results[n][2])


@jit
def _add_column(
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
) -> "Operand":
    """Add so many taps, from (y, x) down, to each of a strip's totals."""
    results: "Operand" = ()
    for n in tl.static_range(len(totals)):
        total = totals[n]
        for tap in tl.static_range(tl.constexpr(TAPS)):
            lower = top + (n * STEPS.row_stride + tap * STEPS.row_dilation)
            under, found = tap_pixels(start, lower, left, y, x, maps, STEPS)
            codes = tl.load(source + under * CHANNELS + channel, found, outside).to(tl.int32)
            if weights is not None:
                codes *= tl.load(weights + ((y + tap) * STEPS.across + x) * CHANNELS + channel)
            total = tl.maximum(total, codes) if bias is None else total + codes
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
    await_maps()
    for first in tl.range(0, pixels, ROWS, loop_unroll_factor=4):
        pixel = first + tl.arange(0, ROWS)[:, None]
        place = (sample * pixels + pixel) * FORM.channels + channel
        codes = tl.load(source + place, known & (pixel < pixels), least if bias is None else 0)
        total = tl.maximum(total, codes) if bias is None else total + codes
    if bias is None:
        result = tl.max(total, 0, keep_dims=True).to(source.dtype.element_ty)
    else:
        within = channel % FORM.channels
        sums = tl.load(bias + within) + tl.sum(total, 0, keep_dims=True)
        result = finish(sums, 0, sink, within, 0, FORM)
    tl.store(sink.output + sample * FORM.channels + channel, result, known)
