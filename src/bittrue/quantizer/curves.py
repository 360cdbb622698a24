"""Fitting a table's straight pieces to a function."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.arith.pieces import PIECES

HEADROOM = 1.5  # at least; the step is a piece's width over a power of two
SEARCH_POINTS = 4096
PIECE_POINTS = 64
BEND = 2.0  # activations gather within about this of zero, so points are denser there
LARGEST_VALUE = 2**24 * 0.98  # so that a piece's value is also a float32


@dataclass(frozen=True)
class Fit:
    scale: float  # of the input's 16-bit codes
    zero_point: int
    width_bits: int
    first: int
    slopes: Array
    bases: Array
    unit: Array  # what each row's values count
    limits: tuple[Array, Array]  # each row's least and greatest real value


def fit_table(function: Callable[[Array], Array], low: float, high: float) -> Fit:
    """For inputs that were seen in `low..high`, which includes zero."""
    low, high = (-1.0, 1.0) if high - low < 1e-20 else (low, high)
    width, first = _place_pieces(function, low, high)
    span = (high - low) * HEADROOM
    width_bits = math.floor(math.log2(width * 65535 / span))
    scale = float(np.float32(width / 2**width_bits))
    zero_point = round(65535 * -low / (high - low))
    everywhere = function(
        _spread(-zero_point * scale, (65535 - zero_point) * scale, SEARCH_POINTS)[None]
    )
    limits = everywhere.min(1), everywhere.max(1)

    knots = (first + np.arange(PIECES + 1)) * width
    knots[[0, -1]] = min(knots[0], low), max(knots[-1], high)
    x = _spread(knots[:-1], knots[1:], PIECE_POINTS)
    y = function(x.reshape(1, -1)).reshape(-1, PIECES, PIECE_POINTS)
    codes = x / scale
    offsets = codes - codes.mean(1, keepdims=True)
    slopes = (y * offsets).sum(2) / np.square(offsets).sum(1)
    unit = np.maximum(np.maximum(-limits[0], limits[1]), 1e-20) / LARGEST_VALUE
    # The outer pieces are long, so the steeper of them gets an exact slope.
    outer = np.abs(slopes[:, [0, -1]]).max(1)
    unit = np.where(outer > 16 * unit, outer / np.floor(outer / unit).clip(1), unit)
    whole = np.rint(slopes / unit[:, None]).clip(-(2**30), 2**30)
    bases = np.rint((y / unit[:, None, None] - whole[:, :, None] * codes).mean(2)).clip(
        -(2**30), 2**30
    )
    return Fit(
        scale,
        zero_point,
        width_bits,
        first,
        whole.astype(np.int32),
        bases.astype(np.int32),
        unit,
        limits,
    )


def _spread(low: Array | float, high: Array | float, count: int) -> Array:
    ends = (np.arcsinh(np.asarray(end) / BEND) for end in (low, high))
    return np.asarray(BEND * np.sinh(np.linspace(next(ends), next(ends), count, axis=-1)))


def _place_pieces(function: Callable[[Array], Array], low: float, high: float) -> tuple[float, int]:
    """The width and first place with the least squared error.

    Zero is always a knot, and widths are 2 or 3 times a power of two, so that the corners of the
    usual activations can be knots too.
    """
    x = _spread(low, high, SEARCH_POINTS)
    rows = function(x[None])
    y = rows[:: math.ceil(len(rows) / 8)]
    terms = np.broadcast_arrays(np.ones_like(x), x, x * x, y, x * y, y * y)
    running = np.pad(np.cumsum(terms, -1), ((0, 0), (0, 0), (1, 0)))
    widest = 2.0 ** math.ceil(math.log2((high - low) / (PIECES - 2)))
    firsts = np.arange(-PIECES, 1)
    best, negligible = (math.inf, widest, 0), 1e-11 * float(np.square(y).sum())
    for width in (widest * share / 2**octave for octave in range(9) for share in (1, 0.75)):
        edges = np.searchsorted(x, (firsts[:, None] + np.arange(PIECES + 1)) * width)
        edges[:, [0, -1]] = 0, len(x)
        n, sx, sxx, sy, sxy, syy = np.diff(running[:, :, edges])
        n = n.clip(1)
        explained = (sxy - sx * sy / n) ** 2 / np.maximum(sxx - sx * sx / n, 1e-9 * width**2)
        errors = (
            np.where(n > 2, np.abs(syy - sy * sy / n - explained), 0).sum((0, 2)).clip(negligible)
        )
        centred = np.abs((firsts + PIECES / 2) * width - (low + high) / 2)
        choice = np.lexsort((centred, errors))[0]
        if errors[choice] < 0.98 * best[0]:
            best = errors[choice], width, int(firsts[choice])
    return best[1], best[2]
