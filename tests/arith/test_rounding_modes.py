import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bittrue import Error, arith
from tests.narrow_oracle import ROUNDINGS, rounded

SUMS = st.integers(-64, 64) | st.integers(-(2**31), 2**31 - 1)


def test_two_roundings_differ_from_one():
    assert arith.requantize(5, 1 / 4) == 1
    assert arith.requantize(5, 1 / 4, rounding="double") == 2


@pytest.mark.parametrize("rounding", ROUNDINGS)
@given(SUMS, st.sampled_from([1, 3, 4, 5]) | st.integers(0, 2**24 - 1), st.integers(2, 40))
def test_each_mode(rounding, total, multiplier, shift):
    real = multiplier / 2**shift
    expected = rounded(total, real, rounding) + 7
    assert arith.requantize(total, real, 7, np.int64, rounding) == expected


@given(SUMS, st.floats(0, 100) | st.just(1 - 2**-40))
def test_double_keeps_31_bits_of_the_multiplier(total, real):
    assert arith.requantize(total, real, 0, np.int64, "double") == rounded(total, real, "double")


def test_an_unknown_mode_is_refused():
    with pytest.raises(Error, match="half_even, half_up, floor, toward_zero, double"):
        arith.requantize(5, 0.5, rounding="nearest")
