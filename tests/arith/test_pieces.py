from fractions import Fraction
from math import floor

import numpy as np
import pytest

from bittrue.arith import pieces
from bittrue.arith.bounds import Interval


@pytest.mark.parametrize(
    ("argument", "piece"),
    [(-(2**20), 0), (-17, 0), (-16, 1), (-1, 1), (0, 2), (463, 30), (464, 31)],
)
def test_a_knot_belongs_to_the_piece_above_it(argument, piece):
    assert pieces.piece_of(np.array(argument), width_bits=4, first=-2) == piece


def test_a_parabola_rounds_down_twice():
    columns = np.random.default_rng(0).integers(-999, 1000, (4, 200))
    expected = [
        floor(Fraction(base + (slope + floor(Fraction(bend * t, 32))) * t, 128))
        for t, base, slope, bend in columns.T.tolist()
    ]
    assert pieces.parabola(*columns, 5).tolist() == expected


@pytest.mark.parametrize(("weight", "value"), [(0, 200), (512, 175), (1024, 150), (2048, 100)])
def test_a_blend_goes_from_near_to_far(weight, value):
    assert pieces.blend(200, 100, weight) == value * 2048


def test_the_product_of_two_intervals_is_tight():
    a, b = np.sort(np.random.default_rng(0).integers(-9, 10, (2, 2, 100)), axis=1)
    found = Interval(*a).times(Interval(*b))
    for n in range(100):
        products = np.outer(*(range(low[n], high[n] + 1) for low, high in (a, b)))
        assert (found.low[n], found.high[n]) == (products.min(), products.max())
