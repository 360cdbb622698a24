"""The integer softmax of `arith.exponent`, whose methods Triton cannot call."""

import triton.language as tl

from bittrue.arith import exponent
from bittrue.gpu.kernels.formulas import clip, scale
from bittrue.gpu.kernels.language import Operand, await_maps, jit

FRACTION_BITS, TERM_BITS = tl.constexpr(exponent.FRACTION_BITS), tl.constexpr(exponent.TERM_BITS)
RECIPROCAL_BITS = tl.constexpr(exponent.RECIPROCAL_BITS)
PIECE_BITS, KNOTS = tl.constexpr(exponent.PIECE_BITS), tl.constexpr(exponent.KNOTS)


@jit
def softmax(
    source: "Operand",
    table: "Operand",  # int64 [zero point or multiplier or shift, channel]
    target: "Operand",
    length: "Operand",
    spacing: "Operand",  # from one of a line's values to the next
    CHANNELS: tl.constexpr,
    CIRCUIT: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    line = tl.program_id(0).to(tl.int64)
    start, lane = line // spacing * spacing * length + line % spacing, tl.arange(0, BLOCK)
    await_maps()
    greatest = tl.full((BLOCK,), -(2**62), tl.int64)
    for first in range(0, length, BLOCK):
        place = start + tl.minimum(first + lane, length - 1) * spacing
        greatest = tl.maximum(greatest, _logits(source, table, place, CHANNELS))
    top, total = tl.max(greatest, 0), tl.zeros((BLOCK,), tl.int64)
    for first in range(0, length, BLOCK):
        place = start + tl.minimum(first + lane, length - 1) * spacing
        power, whole = _power(top - _logits(source, table, place, CHANNELS), CIRCUIT)
        total += tl.where(first + lane < length, power >> tl.minimum(whole, TERM_BITS + 1), 0)
    reciprocal = tl.full((), 2 ** (TERM_BITS + RECIPROCAL_BITS), tl.int64) // tl.sum(total, 0)
    for first in range(0, length, BLOCK):
        place = start + tl.minimum(first + lane, length - 1) * spacing
        power, whole = _power(top - _logits(source, table, place, CHANNELS), CIRCUIT)
        if CIRCUIT.form == "shifted":
            result = ((power >> tl.minimum(whole, TERM_BITS + 1)) * reciprocal) >> RECIPROCAL_BITS
        else:
            term = _float_bits(power >> (TERM_BITS - 24), 126 - whole)
            product = ((term & (2**23 - 1)) + 2**23) * reciprocal
            excess = _bit_length(product) - 24
            result = _float_bits(product >> excess, (term >> 23) + excess - RECIPROCAL_BITS)
        tl.store(target + place, result.to(tl.int32), first + lane < length)


@jit
def _logits(
    source: "Operand", table: "Operand", place: "Operand", CHANNELS: tl.constexpr
) -> "Operand":
    row = table + place % CHANNELS
    centred = tl.load(source + place) - tl.load(row)
    return scale(centred, tl.load(row + CHANNELS), tl.load(row + 2 * CHANNELS))


@jit
def _power(distance: "Operand", CIRCUIT: tl.constexpr) -> "Operand":
    top: tl.constexpr = 2**CIRCUIT.register_bits - 1
    one: tl.constexpr = 2**FRACTION_BITS
    product = tl.minimum(distance, top) * CIRCUIT.log2e
    f = product & (one - 1)
    if CIRCUIT.method == "linear":
        power = (-f + 2 * one) << (TERM_BITS - FRACTION_BITS - 1)
    elif CIRCUIT.method == "quadratic":
        power = ((f * 11 - 43 * one) * f + 64 * one * one) >> (2 * FRACTION_BITS + 6 - TERM_BITS)
    else:
        power = tl.zeros_like(f)
        for k in tl.static_range(8):
            fall = (f - k * 2**PIECE_BITS) * (KNOTS[k] - KNOTS[k + 1])
            power = tl.maximum(power, (-fall + KNOTS[k] * 2**PIECE_BITS) >> PIECE_BITS)
    return tl.where(distance < top, power, 0), product >> FRACTION_BITS


@jit
def _float_bits(significand: "Operand", field: "Operand") -> "Operand":
    return (((field - 1) << 23) + significand) * clip(field, 0, 1) * clip(significand, 0, 1)


@jit
def _bit_length(value: "Operand") -> "Operand":
    length = tl.zeros_like(value)
    for n in tl.static_range(6):
        step = clip(value >> (32 >> n), 0, 1) * (32 >> n)
        length, value = length + step, value >> step
    return length + value
