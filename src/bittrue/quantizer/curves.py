"""Fitting a table's pieces to a function."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.arith.pieces import DROPPED_BITS, LARGEST_ARGUMENT, PIECES

Function = Callable[[Array], Array]

HEADROOM = 1.5  # at least; the step is a piece's width over a power of two
SEARCH_POINTS = 4096
NODES = (np.arange(16) + 0.5) / 16  # where a piece is sampled
BEND = 2.0  # activations gather within about this of zero, so points are denser there
LARGEST_TERM = 2**30
WORST_HINGE = 2**-9  # of a row's span: half a step of 8 bits
STEEPEST_LINE = LARGEST_TERM // LARGEST_ARGUMENT - 1


@dataclass(frozen=True)
class Fit:
    scale: float  # of the input
    width_bits: int
    first: int
    bend_shift: int
    bases: Array
    slopes: Array
    bends: Array
    unit: Array  # what each row's values count
    limits: tuple[Array, Array]  # each row's least and greatest real value


def fit_table(function: Function, low: float, high: float) -> Fit:
    """For inputs that were seen in `low..high`, which includes zero."""
    low, high = (-1.0, 1.0) if high - low < 1e-20 else (low, high)
    if hinge := _fit_hinge(function, low, high):
        return hinge
    width, first = _place_pieces(function, low, high)
    width_bits = math.floor(math.log2(width * LARGEST_ARGUMENT / (max(-low, high) * HEADROOM)))
    scale = float(np.float32(width / 2**width_bits))
    reach = LARGEST_ARGUMENT * scale
    everywhere = function(
        np.append(_spread(-reach, reach, np.linspace(0, 1, SEARCH_POINTS)), 0)[None]
    )
    limits = everywhere.min(1), everywhere.max(1)

    knots = (first + np.arange(PIECES + 1)) * width
    knots[[0, -1]] = min(knots[0], low), max(knots[-1], high)
    x = _spread(knots[:-1, None], knots[1:, None], NODES)
    y, codes = function(x.reshape(1, -1)).reshape(-1, *x.shape), x / scale
    bends = _leading_coefficients(codes, y, 2)
    bends[:, [0, -1]] = 0  # the outer pieces go on for ever
    slopes = _leading_coefficients(codes, y - bends[:, :, None] * codes**2, 1)

    # Each product, and so each base, must fit as well as the value itself.
    farthest = np.abs(knots / scale)
    farthest = np.maximum(farthest[:-1], farthest[1:]).clip(max=LARGEST_ARGUMENT)
    farthest[[0, -1]] = LARGEST_ARGUMENT
    product = (np.abs(slopes + bends * codes.mean(1)) * farthest).max(1)
    unit = np.maximum(np.maximum(np.abs(everywhere).max(1), product), 1e-20) / (0.9 * LARGEST_TERM)
    outer = np.abs(slopes[:, [0, -1]]).max(1)  # these are long, so the steeper gets an exact slope
    unit = np.where(outer > 16 * unit, outer / np.floor(outer / unit).clip(1), unit)
    bent = max((np.abs(bends / unit[:, None]) * farthest).max(), 1)
    bend_shift = max(math.floor(math.log2(LARGEST_TERM / bent)), 0)

    whole_bends = np.rint(np.ldexp(bends / unit[:, None], bend_shift))
    curved = (
        np.ldexp(whole_bends, -bend_shift)[:, :, None] * codes
        - 0.5 * (whole_bends != 0)[:, :, None]
    )
    rest = y / unit[:, None, None] - curved * codes  # the shift rounds down, by a half on average
    whole_slopes = np.rint(_leading_coefficients(codes, rest, 1))
    bases = np.rint((rest - whole_slopes[:, :, None] * codes).mean(2)) + 2 ** (DROPPED_BITS - 1)
    base, slope, bend = (part.astype(np.int32) for part in (bases, whole_slopes, whole_bends))
    return Fit(
        scale, width_bits, first, bend_shift, base, slope, bend, unit * 2**DROPPED_BITS, limits
    )


def _fit_hinge(function: Function, low: float, high: float) -> Fit | None:
    """For two lines that meet at zero, as in PRelu. With equal pieces, kernels look nothing up."""
    reach = max(-low, high) * 2 * HEADROOM
    x = _spread(-reach, reach, np.linspace(0, 1, SEARCH_POINTS))
    y = function(x[None])
    sides = y[:, [0, -1]] / x[[0, -1]]
    if not np.allclose(y, x * np.where(x < 0, sides[:, :1], sides[:, 1:]), rtol=1e-9, atol=0):
        return None
    # The steeper line's slope is whichever whole number suits the other's best.
    steepest = np.abs(sides).max(1, keepdims=True).clip(1e-20)
    wholes = np.arange(STEEPEST_LINE, STEEPEST_LINE // 2, -1)
    tried = (sides / steepest)[:, :, None] * wholes
    whole = wholes[(np.abs(tried - np.rint(tried)).max(1) / wholes).argmin(1)]
    unit = steepest[:, 0] / whole
    steps, ends = np.rint(sides / unit[:, None]), np.array([-low, high])
    errors = np.abs(steps * unit[:, None] - sides) * ends
    if (errors.max(1) > WORST_HINGE * (np.abs(sides) * ends).max(1)).any():
        return None
    below, above = steps.astype(np.int32).T
    slopes = np.where(np.arange(PIECES) == 0, below[:, None], above[:, None])
    scale = float(np.float32(reach / LARGEST_ARGUMENT))
    return Fit(
        scale=scale,
        width_bits=0,
        first=-1,
        bend_shift=0,
        bases=np.full_like(slopes, 2 ** (DROPPED_BITS - 1)),
        slopes=slopes,
        bends=np.zeros_like(slopes),
        unit=unit * scale * 2**DROPPED_BITS,
        limits=(y.min(1).clip(max=0), y.max(1).clip(0)),
    )


def _spread(low: Array | float, high: Array | float, shares: Array) -> Array:
    start, stop = (np.arcsinh(np.asarray(end) / BEND) for end in (low, high))
    return np.asarray(BEND * np.sinh(start + (stop - start) * shares))


def _leading_coefficients(x: Array, y: Array, degree: int) -> Array:
    """Of each piece's least-squares polynomial, for x as [piece, point] and y as rows of that."""
    size = np.ptp(x, axis=1, keepdims=True)
    powers = ((x - x.mean(1, keepdims=True)) / size)[:, :, None] ** np.arange(degree + 1)
    return np.asarray((y * np.linalg.pinv(powers)[:, degree]).sum(2) / size[:, 0] ** degree)


def _place_pieces(function: Function, low: float, high: float) -> tuple[float, int]:
    """The width and first place with the least squared error.

    Zero is always a knot, and widths are 2 or 3 times a power of two, so that the corners of the
    usual activations can be knots too.
    """

    def some_rows(x: Array) -> Array:
        rows = function(x.reshape(1, -1))
        return rows[:: math.ceil(len(rows) / 8)].reshape(-1, *x.shape)

    x = _spread(low, high, np.linspace(0, 1, SEARCH_POINTS))
    y = some_rows(x)
    widest = 2.0 ** math.ceil(math.log2((high - low) * HEADROOM / (PIECES - 4)))
    widths = np.outer(widest / 2 ** np.arange(9), [1, 0.75]).ravel()
    places = np.arange(-PIECES, PIECES + 1)
    edges = np.searchsorted(x, np.outer(widths, places))  # [width, knot]
    powers = np.vander(NODES, 3)
    misfit = some_rows(widths[:, None, None] * (places[:-1, None] + NODES)) @ (
        np.eye(len(NODES)) - powers @ np.linalg.pinv(powers)
    )
    inner = np.pad((np.square(misfit).mean(3).sum(0) * np.diff(edges)).cumsum(1), ((0, 0), (1, 0)))

    starts, stops = np.arange(1, PIECES + 2), np.arange(PIECES - 1, 2 * PIECES)  # of inner pieces
    errors = inner[:, stops] - inner[:, starts]
    errors += (
        _line_errors(x, y)[edges[:, starts]]
        + _line_errors(x[::-1], y[:, ::-1])[len(x) - edges[:, stops]]
    )
    errors = errors.clip(1e-13 * float(np.square(y).sum()) + 1e-300)
    off_centre = np.abs(np.outer(widths, places[starts] + PIECES / 2 - 1) - (low + high) / 2)
    row = int(np.argmax(errors.min(1) <= 1.05 * errors.min()))  # the widest that is as good
    return float(widths[row]), int(places[np.lexsort((off_centre[row], errors[row]))[0]])


def _line_errors(x: Array, y: Array) -> Array:
    """The squared error of the best line through the first 0, 1, 2... points."""
    x, y = x - x[0], y - y[:, :1]
    y = y - x * (y[:, 8:9] / x[8])  # without its first slope, a straight tail sums to almost zero
    n, sx, sxx, sy, sxy, syy = np.cumsum(
        np.broadcast_arrays(np.ones_like(x), x, x * x, y, x * y, y * y), -1
    )
    explained = (sxy - sx * sy / n) ** 2 / np.maximum(sxx - sx * sx / n, 1e-300)
    return np.append(0, np.where(n > 2, np.abs(syy - sy * sy / n - explained), 0).sum(0))
