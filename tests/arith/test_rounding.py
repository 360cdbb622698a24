from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bittrue.arith import rounding
from bittrue.arith.lanes import bit_length
from tests import oracle


@given(st.floats(-1, 1), st.integers(-70, 22))
@example(1 - 2.0**-24, 0)
@example(1 - 2.0**-25, 0)
@example(1 - 2.0**-26, 0)
@example(1 - 2.0**-26, 22)
def test_a_split_multiplier_is_the_nearest_float32(fraction, exponent):
    real = fraction * 2.0**exponent
    multiplier, shift = map(int, rounding.split_multiplier(real))
    assert abs(multiplier) < 2**24
    assert 1 <= shift <= 62
    error = abs(Fraction(multiplier, 2**shift) - Fraction(real))
    assert error == abs(oracle.multiplier(real) - Fraction(real))


@given(st.integers(-rounding.LARGEST_PRODUCT, rounding.LARGEST_PRODUCT), st.integers(1, 62))
@example(rounding.LARGEST_PRODUCT, 62)
@example(-rounding.LARGEST_PRODUCT, 62)
def test_rounding_shifts_in_int64(value, shift):
    tie = (value >> shift << shift) + (1 << (shift - 1))
    values, exact = np.array([value, tie]), [Fraction(n, 2**shift) for n in (value, tie)]
    shifts = np.int64(shift)
    assert rounding.shift_half_even(values, shifts).tolist() == list(map(oracle.half_even, exact))
    assert rounding.shift_half_up(values, shifts).tolist() == list(map(oracle.half_up, exact))


def test_bit_length_beside_every_power_of_two():
    values = [2**bits + nudge for bits in range(63) for nudge in (-1, 0, 1)]
    assert bit_length(np.array(values)).tolist() == [value.bit_length() for value in values]


@given(st.integers(2**23, 2**24 - 1), st.integers(1, 30), st.integers(1, 2**32))
@example(2**24 - 1, 30, 2**32 - 1)
@example(2**24 - 1, 1, 1)
@example(2**23 + 1, 1, 2**10)
def test_mean_multiplier(stored, shift, count):
    parts = rounding.mean_multiplier(np.int32([stored]), np.int32([shift]), np.int64([count]))
    multiplier, longer = (part.item() for part in parts)
    factor, exact = Fraction(multiplier, 2**longer), Fraction(stored, 2**shift * count)
    assert multiplier < 2**24
    assert factor == oracle.mean_factor(stored, shift, count)
    assert abs(factor / exact - 1) <= (0 if count.bit_count() == 1 else Fraction(3, 2**24))


def claims_float_form(magnitude, multiplier, shift, dtype):
    arrays = (np.int64([magnitude]), np.int32([multiplier]), np.int32([shift]))
    return rounding.float_form_is_exact(*arrays, np.iinfo(dtype).bits)


def float_form_differs(magnitude, multiplier, shift, dtype):
    """Try the largest sums, and those beside ties, where an inexact conversion shows."""
    factor, (low, high) = Fraction(multiplier, 2**shift), oracle.LIMITS[dtype]
    reach = min(int(magnitude * factor), high)
    ties = [int((reach - n - oracle.HALF) / factor) for n in range(4)]
    sizes = {magnitude, *(tie + nudge for tie in ties for nudge in (0, 1))}
    return any(
        oracle.requantize_by_fma(total, factor, zero, dtype)
        != oracle.requantize(total, factor, zero, dtype)
        for size in sizes
        for total, zero in ((size, max(low, 0) + 1), (-size, high if low == 0 else 0))
        if abs(size) <= magnitude
    )


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32"])
def test_the_float_form_is_claimed_only_where_it_gives_the_same_codes(dtype):
    magnitudes = [1000, 2**22 + 3, 2**23 - 1, 2**24, 2**24 + 2**22, 2**26 - 1, 2**31 - 1]
    multipliers = [2**23, 11_184_811, 2**24 - 1]
    shifts = [10, 22, 23, 24, 25, 26, 30, 31, 32, 33, 38, 39, 40, 41, 46]
    cases = [(a, m, s, dtype) for a in magnitudes for m in multipliers for s in shifts]
    claimed = [case for case in cases if claims_float_form(*case)]
    assert len(claimed) > 100
    assert [case for case in claimed if float_form_differs(*case)] == []


@pytest.mark.parametrize(
    ("magnitude", "shift", "claimed"),
    [(2**24, 46, True), (2**31 - 1, 39, True), (2**31 - 1, 46, False), (2**24, 10, False)],
)
def test_each_condition_of_the_float_form_is_needed(magnitude, shift, claimed):
    assert claims_float_form(magnitude, 2**23, shift, "uint8") == claimed
    if magnitude > 2**24:
        assert float_form_differs(magnitude, 2**23, shift, "uint8") != claimed


def test_one_channel_denies_the_float_form_to_all():
    multipliers, shifts = np.int32([2**23] * 2), np.int32([46] * 2)
    assert not rounding.float_form_is_exact(np.int64([5, 2**24 + 1]), multipliers, shifts, 8)


def double_form(total, multiplier, shift):
    """The low 32 bits of the fused multiply-add, which Python's float() rounds once."""
    converted = np.int64(total + rounding.DOUBLE_MAGIC_BITS).view(float) - rounding.DOUBLE_MAGIC
    exact = Fraction(converted) * Fraction(multiplier, 2**shift) + int(rounding.DOUBLE_MAGIC)
    return int(np.float64(float(exact)).view(np.int64).astype(np.int32))


def test_the_double_form_is_claimed_only_where_it_is_the_rounded_product():
    claims = []
    for size in (1001, 2**31 - 1, 2**38 + 2**14, 2**51 - 1, 2**52 + 1):
        for multiplier, shift in product((1, 2**23, 2**24 - 1), (1, 15, 22, 24, 31, 44, 62)):
            arrays = np.int64([size]), np.int32([multiplier]), np.int32([shift])
            is_right = all(
                double_form(total, multiplier, shift)
                == round(Fraction(total * multiplier, 2**shift))
                for total in (size, -size, size // 2)
            )
            claims.append((rounding.double_form_is_exact(*arrays), is_right))
    assert set(claims) == {(True, True), (False, True), (False, False)}
