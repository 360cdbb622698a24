"""From sums to stored codes."""

from typing import Any, NamedTuple

import triton.language as tl

from bittrue.arith import pieces
from bittrue.gpu.kernels.formulas import clip, parabola, scale, shrink
from bittrue.gpu.kernels.language import Operand, float_form, jit, look_up

# The rows of a layer's table, each with an entry for every channel. A stage is the first five.
MULTIPLIER, SHIFT, ZERO, LOW, HIGH, STAGE_ROWS = map(tl.constexpr, range(6))
SHRINK, RESIDUAL_GAIN, TABLE_ROWS = map(tl.constexpr, range(10, 13))
PIECES = tl.constexpr(pieces.PIECES)


class Form(NamedTuple):
    """What an epilogue is compiled for."""

    channels: int
    uniform: tuple[bool, ...] = ()  # for each row, whether its entries are all equal
    floats: tuple[bool, ...] = ()  # for each stage, whether it is in the float form
    curve: str = "none"
    channel_step: int = 0  # from one channel's pieces to the next one's


class Sink(NamedTuple):
    output: Any
    table: Any = None  # int32 [row, channel]
    curve: Any = None  # int32: a table's width, first piece and bend shift
    # A table's [channel or 1, base or slope or bend, piece], or a gate's factor for each word.
    entries: Any = None
    residual: Any = None


@jit
def fetch_residual(sink: "Sink", place: "Operand", inside: "Operand") -> "Operand":
    residual = 0
    if sink.residual is not None:
        residual = tl.load(sink.residual + place, inside)
    return residual


@jit
def finish(
    sums: "Operand",
    residual: "Operand",
    sink: "Sink",
    channel: "Operand",  # none past the last
    variant: "Operand",  # picks among several tables
    FORM: tl.constexpr,
) -> "Operand":
    """The codes of sums, which may have wrapped on the way if their total fits."""
    table = sink.table + variant * (TABLE_ROWS * FORM.channels)
    if sink.residual is not None:
        sums += residual.to(sums.dtype) * _entry(table, RESIDUAL_GAIN, channel, FORM)
    codes = _settle(sums, table, 0, channel, FORM)
    if FORM.curve == "table":
        codes = _settle(_table(codes, sink, channel, FORM), table, STAGE_ROWS, channel, FORM)
    elif FORM.curve == "gate":
        argument = shrink(codes, _entry(table, SHRINK, channel, FORM))
        product = codes * look_up(sink.entries + 2**15, argument)
        shift = _entry(table, STAGE_ROWS + SHIFT, channel, FORM)
        codes = (product + (1 << (shift - 1))) >> shift  # an odd factor meets no tie
        codes = _bound(codes, table, STAGE_ROWS, channel, FORM)
    return codes.to(sink.output.dtype.element_ty)


@jit
def _entry(
    table: "Operand", ROW: tl.constexpr, channel: "Operand", FORM: tl.constexpr
) -> "Operand":
    row = table + ROW * FORM.channels
    return tl.load(row) if FORM.uniform[ROW] else tl.load(row + channel)


@jit
def _settle(
    sums: "Operand", table: "Operand", STAGE: tl.constexpr, channel: "Operand", FORM: tl.constexpr
) -> "Operand":
    multiplier = _entry(table, STAGE + MULTIPLIER, channel, FORM)
    if FORM.floats[STAGE // STAGE_ROWS]:
        scaled = float_form(sums, multiplier.to(tl.float32, bitcast=True))
    else:
        shift = _entry(table, STAGE + SHIFT, channel, FORM).to(tl.int64)
        scaled = scale(sums.to(tl.int64), multiplier.to(tl.int64), shift)
    return _bound(scaled, table, STAGE, channel, FORM).to(tl.int32)


@jit
def _bound(
    scaled: "Operand", table: "Operand", STAGE: tl.constexpr, channel: "Operand", FORM: tl.constexpr
) -> "Operand":
    """The low bound comes before the zero point, or a negative float's bits could wrap."""
    raised = tl.maximum(scaled, _entry(table, STAGE + LOW, channel, FORM))
    raised += _entry(table, STAGE + ZERO, channel, FORM)
    return tl.minimum(raised, _entry(table, STAGE + HIGH, channel, FORM))


@jit
def _table(argument: "Operand", sink: "Sink", channel: "Operand", FORM: tl.constexpr) -> "Operand":
    width_bits, first = tl.load(sink.curve), tl.load(sink.curve + 1)
    piece = channel * FORM.channel_step + clip((argument >> width_bits) - first, 0, PIECES - 1)
    base, slope = look_up(sink.entries, piece), look_up(sink.entries + PIECES, piece)
    bend = look_up(sink.entries + 2 * PIECES, piece)
    return parabola(argument, base, slope, bend, tl.load(sink.curve + 2))
