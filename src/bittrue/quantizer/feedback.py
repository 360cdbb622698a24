"""Rounding weights so that each one's error is made up for by those rounded after it.

This is the GPTQ method. With the operands' second moments as `H = (I + U) D (I + U)ᵀ`, where U is
strictly upper triangular, U says how much of each earlier error a weight should take on.
"""

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.graph.linear import LARGEST_WEIGHT
from bittrue.quantizer.statistics import Moments

DAMPING = 0.01
SHRINKAGE = 1.0  # times operands over rows: few rows show correlations that are not there
PANEL = 32
CHUNK = 1 << 21  # values at a time, to bound memory


def round_nearest(steps: Array, least: int = -LARGEST_WEIGHT) -> Array:
    return _round_in_place(steps.copy("K"), least, LARGEST_WEIGHT).astype(np.int8)


def _round_in_place(steps: Array, least: int, most: int) -> Array:
    np.rint(steps, out=steps)
    np.maximum(steps, least, out=steps)
    np.minimum(steps, most, out=steps)
    return steps


def round_with_feedback(
    steps: Array,
    moments: Moments | Array,
    operand_steps: Array,
    rows: int,
    most: int = LARGEST_WEIGHT,
) -> Array:
    """Round [group, output, operand], given real moments and each operand's real step."""
    groups, outputs, width = steps.shape
    codes, count = np.empty(steps.shape, np.int8), max(CHUNK // (max(outputs, width) * width), 1)
    for first in range(0, groups, count):
        part = slice(first, first + count)
        size = np.where(operand_steps[part] > 0, operand_steps[part], 1)
        sums = moments[part]
        known = np.isfinite(sums).all((1, 2), keepdims=True)  # else, round to nearest
        in_codes = np.where(known, sums, 0) / size[:, :, None] / size[:, None, :]
        order, shares = _error_shares(in_codes, rows)
        group = np.arange(len(order))[:, None]
        wanted = steps[part].swapaxes(1, 2)[group, order]
        codes[part].swapaxes(1, 2)[group, order] = _round_in_order(wanted, shares, most)
    return codes


def _error_shares(moments: Array, rows: int) -> tuple[Array, Array]:
    """The operands from strongest to weakest, and in that order `Uᵀ`."""
    groups, width, _ = moments.shape
    energy = np.diagonal(moments, axis1=1, axis2=2).copy()
    rising = np.argsort(energy, kind="stable")
    damping = energy.mean(1, keepdims=True) * (DAMPING + SHRINKAGE * width / rows) + 1e-6
    moments[:, range(width), range(width)] += damping
    group = np.arange(groups)[:, None]
    lower = np.linalg.cholesky(moments.swapaxes(1, 2)[group, rising].swapaxes(1, 2)[group, rising])
    lower /= np.diagonal(lower, axis1=1, axis2=2).reshape(groups, 1, width).copy()
    return rising[:, ::-1], np.ascontiguousarray(lower[:, ::-1, ::-1].swapaxes(1, 2), np.float32)


def _round_in_order(wanted: Array, shares: Array, most: int) -> Array:
    """Round [group, operand, output], a panel of operands at a time."""
    errors, codes = np.zeros(wanted.shape, np.float32), np.empty(wanted.shape, np.int8)
    for first in range(0, wanted.shape[1], PANEL):
        panel = slice(first, first + PANEL)
        targets = wanted[:, panel] + shares[:, panel, :first] @ errors[:, :first]
        for index in range(first, first + targets.shape[1]):
            target = targets[:, index - first]  # in place, since calls cost more than arithmetic
            target += (shares[:, index, None, first:index] @ errors[:, first:index])[:, 0]
            np.subtract(
                wanted[:, index], _round_in_place(target, -most, most), out=errors[:, index]
            )
        codes[:, panel] = targets
    return codes
