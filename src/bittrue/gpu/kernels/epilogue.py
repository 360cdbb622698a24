"""From sums to stored codes."""

from typing import Any, NamedTuple

import triton.language as tl

from bittrue.arith import pieces
from bittrue.gpu.kernels.formulas import clip, knot_offset, parabola, scale, shrink
from bittrue.gpu.kernels.language import Operand, jit

# The rows of a layer's table, each with an entry for every channel. A stage is the first five.
MULTIPLIER, SHIFT, ZERO, LOW, HIGH, STAGE_ROWS = map(tl.constexpr, range(6))
SHRINK, RESIDUAL_GAIN, ROWS = map(tl.constexpr, range(10, 13))
PIECES, LARGEST_ARGUMENT = tl.constexpr(pieces.PIECES), tl.constexpr(pieces.LARGEST_ARGUMENT)


class Curve(NamedTuple):
    """What a table or gate is compiled for."""

    kind: str = "none"
    width_bits: int = 0
    first: int = 0
    bend_shift: int = 0
    channel_step: int = 0  # from one channel's pieces to the next one's


class Sink(NamedTuple):
    output: Any
    table: Any  # int32 [row, channel]
    pieces: Any  # int32 [channel or 1, base or slope or bend, piece]
    residual: Any  # or None


@jit
def finish(
    sums: "Operand",
    sink: "Sink",
    pixel: "Operand",
    channel: "Operand",
    inside: "Operand",
    variant: "Operand",
    CHANNELS: tl.constexpr,
    CURVE: tl.constexpr,
) -> None:
    """Store the codes of int64 sums. `variant` picks among several tables."""
    place = pixel.to(tl.int64) * CHANNELS + channel
    channel = tl.minimum(channel, CHANNELS - 1)
    table = sink.table + variant * (ROWS * CHANNELS) + channel
    if sink.residual is not None:
        gain = tl.load(table + RESIDUAL_GAIN * CHANNELS).to(tl.int64)
        sums += tl.load(sink.residual + place, inside, 0).to(tl.int64) * gain
    codes = _settle(sums, table, CHANNELS)
    if CURVE.kind != "none":
        curve = sink.pieces + channel * CURVE.channel_step
        if CURVE.kind == "table":
            value = _table(codes, curve, CURVE)
        else:
            value = _gate(codes, curve, tl.load(table + SHRINK * CHANNELS), CURVE)
        codes = _settle(value.to(tl.int64), table + STAGE_ROWS * CHANNELS, CHANNELS)
    tl.store(sink.output + place, codes.to(sink.output.dtype.element_ty), inside)


@jit
def _settle(sums: "Operand", table: "Operand", CHANNELS: tl.constexpr) -> "Operand":
    multiplier = tl.load(table + MULTIPLIER * CHANNELS).to(tl.int64)
    shift = tl.load(table + SHIFT * CHANNELS).to(tl.int64)
    codes = scale(sums, multiplier, shift) + tl.load(table + ZERO * CHANNELS)
    low, high = tl.load(table + LOW * CHANNELS), tl.load(table + HIGH * CHANNELS)
    return clip(codes, low, high).to(tl.int32)


@jit
def _table(codes: "Operand", curve: "Operand", CURVE: tl.constexpr) -> "Operand":
    argument = clip(codes, -LARGEST_ARGUMENT, LARGEST_ARGUMENT)
    piece = curve + clip((argument >> CURVE.width_bits) - CURVE.first, 0, PIECES - 1)
    base, slope, bend = tl.load(piece), tl.load(piece + PIECES), tl.load(piece + 2 * PIECES)
    return parabola(argument, base, slope, bend, CURVE.bend_shift)


@jit
def _gate(
    codes: "Operand", curve: "Operand", multiplier: "Operand", CURVE: tl.constexpr
) -> "Operand":
    x = clip(codes, -(2**15), 2**15 - 1)
    width: tl.constexpr = 2**CURVE.width_bits
    argument = clip(shrink(x, multiplier), CURVE.first * width, (CURVE.first + PIECES) * width - 1)
    piece = curve + ((argument >> CURVE.width_bits) - CURVE.first)
    offset = knot_offset(argument, CURVE.width_bits).to(tl.int16).to(tl.int32)
    slope = tl.load(piece + PIECES) + shrink(tl.load(piece + 2 * PIECES), offset)
    return x * ((tl.load(piece) + shrink(slope, offset)) | 1)
