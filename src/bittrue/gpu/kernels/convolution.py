"""Convolution as an implicit matrix product on tensor cores."""

import triton.language as tl

from bittrue.gpu.kernels.epilogue import Sink, finish
from bittrue.gpu.kernels.language import Operand, jit
from bittrue.gpu.kernels.windows import Maps, corners, tap_pixels

WIDEST_BLOCK = tl.constexpr(128)  # of outputs; a group's weights are padded to whole ones


@jit
def convolve(
    source: "Operand",
    weights: "Operand",  # int8 [group, output, tap and input], padded to whole blocks
    bias: "Operand",  # int64 [border class, output]; None leaves plain sums
    classes: "Operand",  # which taps of each of a sample's windows lie on the map
    sink: "Sink",
    maps: "Maps",
    size_class: "Operand",  # tiles are tuned once for each
    STEPS: tl.constexpr,
    GROUPS: tl.constexpr,
    INPUTS: tl.constexpr,  # of a group, as are the outputs
    OUTPUTS: tl.constexpr,
    TAP_PITCH: tl.constexpr,
    DEPTH: tl.constexpr,  # of one product
    WIDE: tl.constexpr,  # whether the shifted sums might not fit 32 bits
    CURVE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """What lies off the map loads as zero, so that loads can be asynchronous. The bias makes up."""
    taps: tl.constexpr = STEPS.down * STEPS.across
    length: tl.constexpr = (taps * TAP_PITCH + DEPTH - 1) // DEPTH * DEPTH
    blocks: tl.constexpr = (OUTPUTS + COLUMNS - 1) // COLUMNS
    padded: tl.constexpr = (OUTPUTS + WIDEST_BLOCK - 1) // WIDEST_BLOCK * WIDEST_BLOCK
    task = tl.program_id(0)
    group, block = task // blocks % GROUPS, task % blocks
    pixel = (task // (blocks * GROUPS) * ROWS + tl.arange(0, ROWS))[:, None]
    output, lane = (block * COLUMNS + tl.arange(0, COLUMNS))[None, :], tl.arange(0, DEPTH)
    start, top, left = corners(pixel, maps, STEPS)
    filters = weights + (group * padded + output).to(tl.int64) * length + lane[:, None]

    sums = tl.zeros((ROWS, COLUMNS), tl.int64 if WIDE else tl.int32)
    for first in range(0, length, DEPTH):
        if TAP_PITCH % DEPTH == 0:
            tap, channel = (
                first // TAP_PITCH,
                tl.multiple_of(first % TAP_PITCH, DEPTH) + lane[None, :],
            )
        else:
            tap, channel = (first + lane[None, :]) // TAP_PITCH, (first + lane[None, :]) % TAP_PITCH
        under, found = tap_pixels(
            start, top, left, tap // STEPS.across, tap % STEPS.across, maps, STEPS
        )
        found = found & (pixel < maps.pixels) & (channel < INPUTS)
        codes = tl.load(source + under * (GROUPS * INPUTS) + group * INPUTS + channel, found, 0)
        factors = tl.load(filters + first)
        if source.dtype.element_ty == tl.int16:
            # A word is 256 times its high byte, plus its low byte made signed, plus 128.
            low = tl.where(found, (codes & 255) - 128, 0).to(tl.int8)
            sums += tl.dot((codes >> 8).to(tl.int8), factors, out_dtype=tl.int32).to(tl.int64) * 256
            sums += tl.dot(low, factors, out_dtype=tl.int32)
        elif WIDE:
            sums += tl.dot(codes, factors, out_dtype=tl.int32)
        else:
            sums = tl.dot(codes, factors, sums, out_dtype=tl.int32)

    inside, channel = (pixel < maps.pixels) & (output < OUTPUTS), group * OUTPUTS + output
    if bias is None:
        tl.store(sink.output + pixel.to(tl.int64) * (GROUPS * OUTPUTS) + channel, sums, inside)
    else:
        row = 0
        if classes is not None:
            row = tl.load(classes + pixel % (maps.output_height * maps.output_width))
        total = tl.load(bias + row * (GROUPS * OUTPUTS) + channel, output < OUTPUTS, 0) + sums
        finish(total, sink, pixel, channel, inside, 0, GROUPS * OUTPUTS, CURVE)
