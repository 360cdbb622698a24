"""From sums to stored codes."""

from typing import Any, NamedTuple

import triton.language as tl

from bittrue.arith import pieces
from bittrue.gpu.kernels.formulas import clip, parabola, scale, shrink
from bittrue.gpu.kernels.language import Operand, float_form, jit, look_up, saturate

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
    saturates: bool = False  # whether the last clamp is that of any signed byte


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
def fetch_rows(
    sink: "Sink",
    channel: "Operand",  # none past the last
    variant: "Operand",  # picks among several tables
    FORM: tl.constexpr,
) -> "Operand":
    """These channels' entries in each row of the table. Unused ones are never loaded."""
    table = sink.table + variant * (TABLE_ROWS * FORM.channels)
    rows: "Operand" = ()
    for row in tl.static_range(TABLE_ROWS):
        rows += (tl.load((table if FORM.uniform[row] else table + channel) + row * FORM.channels),)
    return rows


@jit
def finish(
    sums: "Operand",
    residual: "Operand",
    rows: "Operand",
    sink: "Sink",
    channel: "Operand",
    FORM: tl.constexpr,
) -> "Operand":
    """The codes of sums, which may have wrapped on the way if their total fits."""
    if sink.residual is not None:
        sums += residual.to(sums.dtype) * rows[RESIDUAL_GAIN]
    scaled = _scaled(sums, rows, 0, FORM)
    if FORM.curve == "table":
        value = _table(_bound(scaled, rows, 0), sink, channel, FORM)
        scaled = _scaled(value, rows, STAGE_ROWS, FORM)
    elif FORM.curve == "gate":
        word, shift = _bound(scaled, rows, 0), rows[STAGE_ROWS + SHIFT]
        product = word * look_up(sink.entries + 2**15, shrink(word, rows[SHRINK]))
        scaled = (product + (1 << (shift - 1))) >> shift  # an odd factor meets no tie
    last: tl.constexpr = 0 if FORM.curve == "none" else STAGE_ROWS
    if FORM.saturates:
        codes = saturate(scaled + rows[last + ZERO])
    else:
        codes = _bound(scaled, rows, last).to(sink.output.dtype.element_ty)
    return codes


@jit
def _scaled(sums: "Operand", rows: "Operand", STAGE: tl.constexpr, FORM: tl.constexpr) -> "Operand":
    multiplier = rows[STAGE + MULTIPLIER]
    if FORM.floats[STAGE // STAGE_ROWS]:
        scaled = float_form(sums, multiplier.to(tl.float32, bitcast=True))
    else:
        scaled = scale(sums.to(tl.int64), multiplier.to(tl.int64), rows[STAGE + SHIFT].to(tl.int64))
    return scaled


@jit
def _bound(scaled: "Operand", rows: "Operand", STAGE: tl.constexpr) -> "Operand":
    """The low bound comes before the zero point, or a negative float's bits could wrap."""
    raised = tl.maximum(scaled, rows[STAGE + LOW]) + rows[STAGE + ZERO]
    return tl.minimum(raised, rows[STAGE + HIGH]).to(tl.int32)


@jit
def _table(argument: "Operand", sink: "Sink", channel: "Operand", FORM: tl.constexpr) -> "Operand":
    width_bits, first = tl.load(sink.curve), tl.load(sink.curve + 1)
    piece = channel * FORM.channel_step + clip((argument >> width_bits) - first, 0, PIECES - 1)
    base, slope = look_up(sink.entries, piece), look_up(sink.entries + PIECES, piece)
    bend = look_up(sink.entries + 2 * PIECES, piece)
    return parabola(argument, base, slope, bend, tl.load(sink.curve + 2))
