import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bittrue import arith
from bittrue.arith.bounds import Interval, dot_range
from bittrue.errors import Error
from tests import oracle


@pytest.mark.parametrize(
    ("terms", "a", "b", "bias", "bits"),
    [
        (27, 128, 128, 1000, 20),
        (4, 255, 127, 0, 18),
        (66_311, 255, 127, 0, 32),
        (66_312, 255, 127, 0, 33),
        (0, 0, 0, -127, 8),
        (0, 0, 0, -128, 9),
        (np.int32(2**30), np.uint8(255), np.int8(127), np.int8(-128), 46),
    ],
)
def test_worked_widths(terms, a, b, bias, bits):
    assert arith.accumulator_bits(terms, a, b, bias) == bits


@given(st.integers(0, 2**70), st.integers(0, 65535), st.integers(0, 255), st.integers())
def test_the_width_is_the_least_that_covers_the_bound(terms, a, b, bias):
    bound, bits = terms * a * b + abs(bias), arith.accumulator_bits(terms, a, b, bias)
    assert 2 ** (bits - 2) - 1 < bound <= 2 ** (bits - 1) - 1


def test_a_negative_magnitude_is_refused():
    with pytest.raises(Error, match="never negative"):
        arith.accumulator_bits(27, -128, 128)


@pytest.mark.parametrize(
    ("dtype", "zero_point", "magnitude"),
    [("uint8", 0, 255), ("uint8", 128, 128), ("int8", 0, 128), ("int8", np.int8(127), 255)],
)
def test_centred_magnitude(dtype, zero_point, magnitude):
    assert arith.centred_magnitude(dtype, zero_point) == magnitude


def test_27_products_of_the_least_int8():
    sums = dot_range(np.full((1, 3, 3, 3), -128, np.int8), Interval.of_codes(np.int8, 0))
    assert sums.high.tolist() == [442_368]
    assert ((sums + 1000).magnitude.tolist(), (sums + 1000).bits) == ([443_368], 20)


ENDS = st.tuples(st.integers(-20, 20), st.integers(-20, 20)).map(sorted)


@given(ENDS, ENDS, st.integers(-9, 9))
def test_intervals_are_tight(first, second, n):
    def ends(interval):
        return [interval.low.item(), interval.high.item()]

    def hull(values):
        return [min(values), max(values)]

    a, b = (Interval(np.array([low]), np.array([high])) for low, high in (first, second))
    xs, ys = (range(low, high + 1) for low, high in (first, second))
    for join in operator.add, operator.sub:
        assert ends(join(a, b)) == hull([join(x, y) for x in xs for y in ys])
    for change in operator.neg, lambda v: v * n, lambda v: v + n, lambda v: v >> abs(n):
        assert ends(change(a)) == hull([change(x) for x in xs])
    assert ends(a.clip(*second)) == hull([oracle.clamp(x, *second) for x in xs])
    assert a.magnitude.item() == max(map(abs, xs))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint16"])
@pytest.mark.parametrize("shape", [(1, 1), (4, 7), (3, 5, 2), (2, 3, 3, 3), (3, 2**15, 3, 4)])
def test_dot_range_is_reached_by_the_input_built_to_reach_it(dtype, shape):
    rng, (low, high) = np.random.default_rng(0), oracle.LIMITS[dtype]
    weights = rng.integers(-127, 128, shape, np.int8)
    zero = rng.integers(low, high + 1, shape[1])
    sums = dot_range(weights, Interval.of_codes(dtype, zero))
    taps = weights.reshape(*shape[:2], -1).astype(np.int64)
    for end, for_positive, for_negative in (sums.high, high, low), (sums.low, low, high):
        codes = np.where(taps > 0, for_positive, for_negative)
        assert end.tolist() == (taps * (codes - zero[:, None])).sum((1, 2)).tolist()
