import numpy as np
import pytest

from bittrue.arith.quality import BEST_DECIBELS, Sqnr


def decibels(*batches, centre=False):
    sqnr = Sqnr()
    for exact, approximate in batches:
        sqnr.add(exact, approximate, centre)
    return sqnr.decibels


def test_energies_add_over_batches():
    assert decibels(([[6, 8]], [[7, 8]])) == pytest.approx(20)
    assert decibels(([[6, 8]], [[7, 8]]), ([[30, 0]], [[30, 0]])) == pytest.approx(30)


def test_codes_do_not_wrap():
    assert decibels((np.uint8([200]), np.uint8([180]))) == pytest.approx(20)


def test_centring_ignores_each_samples_own_offset():
    exact = np.array([[10, -10], [110, 90]])
    approximate = np.array([[16, -6], [101, 79]])
    assert decibels((exact, approximate), centre=True) == pytest.approx(20)


def test_centring_leaves_a_lone_output_its_signal():
    assert decibels(([[10], [10]], [[11], [9]]), centre=True) == pytest.approx(20)


@pytest.mark.parametrize(
    ("exact", "approximate", "sign"),
    [(1, 1, 1), (0, 0, 1), (1, 1 + 1e-12, 1), (0, 1, -1), (1, np.inf, -1), (1, np.nan, -1)],
)
def test_the_figure_is_always_finite(exact, approximate, sign):
    assert decibels(([exact], [approximate])) == sign * BEST_DECIBELS
