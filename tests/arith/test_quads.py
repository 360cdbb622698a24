import numpy as np
import pytest

from bittrue.arith.quads import LARGEST_REACH, fit_quads, quad_reach


def extreme_sums(run):
    """Of each quad, with the bytes that push it furthest up and furthest down."""
    quads = {}
    for place, weight in enumerate(run.tolist()):
        quads.setdefault((place // 8, place // 2 % 2), []).append(weight)
    return [
        sum(255 * weight for weight in quad if weight * sign > 0)
        for quad in quads.values()
        for sign in (1, -1)
    ]


@pytest.mark.parametrize("length", [1, 3, 8, 21, 64])
def test_fitted_quads_sum_within_16_bits_and_others_are_untouched(length):
    spread = np.linspace(1, 90, 60).reshape(3, 20, 1)
    runs = (np.random.default_rng(length).normal(size=(3, 20, length)) * spread).clip(-128, 127)
    runs = runs.astype(np.int8)
    rows = zip(*(a.reshape(60, -1) for a in (runs, fit_quads(runs), quad_reach(runs))), strict=True)
    for run, fitted, reach in rows:
        assert max(map(abs, extreme_sums(run))) == 255 * reach
        assert max(map(abs, extreme_sums(fitted))) < 2**15
        assert np.array_equal(run, fitted) == (reach <= LARGEST_REACH)


def test_only_the_sign_that_reaches_too_far_shrinks():
    run = np.int8([[100, -90, 7, 7, 60, 0, 7, 7]])
    assert fit_quads(run).tolist() == [[80, -90, 7, 7, 48, 0, 7, 7]]
