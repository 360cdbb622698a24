"""Weights whose products with bytes add up exactly in 16 bits, four at a time.

Of each eight weights in a run, one quad is at 0, 1, 4 and 5, and the other at 2, 3, 6 and 7.
"""

import numpy as np

from bittrue.arith.lanes import Array

RUN = 8
LARGEST_REACH = 2**15 // 255


def _padded(runs: Array) -> Array:
    spare = -runs.shape[-1] % RUN
    return np.pad(runs, [(0, 0)] * (runs.ndim - 1) + [(0, spare)]) if spare else runs


def _quad_sums(runs: Array) -> Array:
    """As [..., eight, quad]."""
    pairs = _padded(runs).reshape(*runs.shape[:-1], -1, 2, 2, 2)
    pairs = pairs[..., 0] + pairs[..., 1]
    return np.asarray(pairs[..., 0, :] + pairs[..., 1, :])


def quad_reach(runs: Array) -> Array:
    """For each run, the most that the weights of one sign add up to in a quad."""
    runs = runs.astype(np.promote_types(runs.dtype, np.int16), copy=False)
    doubled = _quad_sums(np.abs(runs)) + np.abs(_quad_sums(runs))
    return np.asarray(doubled.max((-2, -1)) / 2)


def fit_quads(runs: Array) -> Array:
    """The same int8 codes, but for those of a quad that reaches too far, which shrink."""
    too_far = quad_reach(runs) > LARGEST_REACH
    codes, fitted = runs[too_far].astype(np.int32), runs.copy()
    for sign in (1, -1) if too_far.any() else ():
        part = np.maximum(sign * codes, 0)
        sums = np.tile(_quad_sums(part).repeat(2, -1), 2).reshape(len(codes), -1)
        reach = np.maximum(sums[:, : codes.shape[1]], LARGEST_REACH)
        codes += sign * (part * LARGEST_REACH // reach - part)
    fitted[too_far] = codes
    return fitted
