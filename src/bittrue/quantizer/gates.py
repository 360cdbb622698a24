"""Fitting a gate to a function. It works in 16 bits, so twice as many lanes at once as a table."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bittrue.arith import pieces
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import GATE_SHIFTS, PIECES, WIDEST_GATE_PIECE, WORD
from bittrue.arith.winograd import SHRINK_BITS
from bittrue.graph import Quantization
from bittrue.quantizer.curves import NODES, Function
from bittrue.quantizer.scales import SMALLEST_SCALE, reach
from bittrue.quantizer.statistics import Range

HEADROOM = 2  # of the input, beyond the range that 8 bits would give it
LARGEST_FACTOR = 32_700  # leaves room for a parabola to overshoot
RAMP_FACTOR = 15 << 11  # straight pieces reach it in whole steps, and so need no table
NEGLIGIBLE_STEPS = 0.25  # of the output
WORST_ERROR = 0.2  # output steps, root mean square; the rounding itself adds 0.29
WIDE_STEPS = 512  # over its range: a 16-bit output is judged as if it had so many
FINEST_SHARE = 1 / 16  # of the coarsest input step; finer ones would gain nothing
POINTS = 129
FITS = np.linalg.pinv([np.vander(NODES - side, 3, increasing=True) for side in range(2)])


@dataclass(frozen=True, eq=False)
class GateFit:
    scale: Array  # of each input channel
    output: Quantization
    fields: dict[str, Any]


def fit_gate(
    function: Function, seen: Range, output: Quantization, may_coarsen: bool
) -> GateFit | None:
    """None unless it is about as exact as a table. Each channel's step may get coarser."""
    if output.dtype == "int32" or function(np.zeros((1, 1))).tolist() != [[0]] or not seen.width:
        return None

    def curve(x: Array) -> Array:
        return np.asarray(function(x.reshape(1, -1)).reshape(x.shape))

    ends = np.stack([-reach(seen.below), reach(seen.above)], 1).astype(np.float64)
    x = _points(ends.min() * HEADROOM, ends.max() * HEADROOM, 4 * POINTS)
    is_ramp = _is_ramp(x, curve(x) / x)
    unit = np.abs(curve(x) / x).max() / (RAMP_FACTOR if is_ramp else LARGEST_FACTOR)
    if not 1e-12 < unit < 1:
        return None
    steps_in_reach = unit * 2.0 ** GATE_SHIFTS[0] / WORD[1]  # the finest output, for each of x
    needed = _needed_reach(curve, ends * HEADROOM, output, steps_in_reach)
    if may_coarsen:
        output = _coarsened(output, needed * steps_in_reach)
    shift = np.floor(
        np.log2(output.scale * WORD[1] / (unit * np.maximum(needed, needed.max() * FINEST_SHARE)))
        + 1e-6
    ).clip(*GATE_SHIFTS)
    scale = output.scale / (unit * 2**shift)
    if scale.min() < SMALLEST_SCALE:
        return None

    width, first = _place_pieces(curve, x, float(scale.max()))
    width_bits = min(math.floor(math.log2(width / scale.max() / 1.001)), WIDEST_GATE_PIECE)
    coefficients = np.rint(_parabolas(curve, width, np.arange(PIECES) + first) / unit)
    if np.abs(coefficients[1:]).sum(0).max() > WORD[1] or np.abs(coefficients[0]).max() > WORD[1]:
        return None
    if is_ramp and (rise := int(coefficients[1].max())) > 0 == RAMP_FACTOR % rise:
        width_bits = min(width_bits, (rise & -rise).bit_length() - 1)
    shrink = np.rint(scale / width * 2.0 ** (width_bits + SHRINK_BITS)).astype(np.int16)
    fields = dict(zip(("bases", "slopes", "bends"), coefficients.astype(np.int16), strict=True))
    factors = pieces.gate_factors(width_bits, first, *fields.values())

    inputs = _points(ends[:, :1], ends[:, 1:], POINTS)
    codes = np.rint(inputs / scale[:, None]).clip(*WORD).astype(np.int64)
    given = codes * factors[pieces.gate_place(codes, shrink[:, None], width_bits, first)]
    wanted = curve(inputs) / output.scale[:, None]
    errors = _in_range(output, given / 2 ** shift[:, None]) - _in_range(output, wanted)
    if output.dtype == "uint16":
        errors /= np.maximum(np.ptp(wanted, axis=1) / WIDE_STEPS, 1)[:, None]
    squares = np.square(errors).mean(1)
    if np.abs(factors).max() > WORD[1] or squares.mean() > WORST_ERROR**2 or squares.max() > 1:
        return None
    fields |= {"shrink": shrink, "shift": shift.astype(np.int32)}
    return GateFit(scale, output, fields | {"width_bits": width_bits, "first": first})


def _points(low: Array | float, high: Array | float, count: int) -> Array:
    """Denser near zero, but never on it."""
    shares = np.linspace(0, 1, count // 2 + 1)[1:] ** 2
    return np.concatenate([low * shares[::-1], high * shares], -1)


def _is_ramp(x: Array, factors: Array) -> bool:
    """Whether they are one line between two levels."""
    between = (factors > factors.min() + 1e-6) & (factors < factors.max() - 1e-6)
    slopes = np.diff(factors[between]) / np.diff(x[between])
    return slopes.size > 1 and np.allclose(slopes, slopes.mean(), 1e-2, 0)


def _in_range(output: Quantization, steps: Array) -> Array:
    return steps.clip(output.centred.low[:, None], output.centred.high[:, None])


def _needed_reach(curve: Function, ends: Array, output: Quantization, finest: float) -> Array:
    """For each channel, the magnitude past which the input may as well saturate."""
    needed = np.zeros(len(ends))
    for end in ends.T:
        x = end[:, None] * np.linspace(0, 1, POINTS) ** 2
        y = _in_range(output, curve(x) / output.scale[:, None])
        step = np.maximum(np.abs(x) * finest / output.scale[:, None], 1)
        differs = np.abs(y - y[:, -1:]) > NEGLIGIBLE_STEPS * step
        needed = np.maximum(needed, (np.abs(x[:, 1:]) * differs[:, :-1]).max(1))
    return np.maximum(needed, SMALLEST_SCALE)


def _coarsened(codes: Quantization, least: Array) -> Quantization:
    scale = np.maximum(codes.scale, least).astype(np.float32)
    return Quantization(codes.dtype, codes.axis, scale, codes.zero_point)


def _parabolas(curve: Function, width: float, places: Array) -> Array:
    """The factor's [base, slope, bend] on each piece. An odd one is measured from its upper end."""
    x = (places[:, None] + NODES) * width
    even, odd = FITS @ (curve(x) / x).T
    return np.asarray(np.where(places % 2, odd, even))


def _place_pieces(curve: Function, x: Array, least_width: float) -> tuple[float, int]:
    """The width and first place with the least error. Zero is a knot, and ±3 can be."""
    widest = 2.0 ** math.ceil(math.log2(max(np.ptp(x) / 8, 4 * least_width)))
    widths = np.outer(widest / 2 ** np.arange(9), [1, 0.75]).ravel()
    y, firsts = curve(x), np.arange(-PIECES, 1)
    weights = 1 / (np.abs(y) + np.abs(y).max() / 256)  # only wide channels reach large values
    errors: dict[tuple[float, int], float] = {}
    for width in widths[widths > 2 * least_width]:
        fits = _parabolas(curve, width, np.arange(-PIECES, PIECES))

        def factor(t: Array, fits: Array = fits) -> Array:
            place = np.floor(t).astype(np.int64)
            (base, slope, bend), offset = fits[:, place + PIECES], t - place - place % 2
            return np.asarray(base + (slope + bend * offset) * offset)

        t, low, high = x / width, firsts[:, None], firsts[:, None] + PIECES - 1e-9
        within = factor(t.clip(-PIECES, PIECES - 1e-9))
        factors = np.where(t < low, factor(low), np.where(t > high, factor(high), within))
        squares = np.square((x * factors - y) * weights)
        errors |= {(width, n - PIECES): total for n, total in enumerate(squares.sum(1))}
    return min(errors, key=errors.__getitem__)
