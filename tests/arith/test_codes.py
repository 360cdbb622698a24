from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bittrue import arith
from bittrue.errors import Error
from tests import oracle


def with_zero_point(dtype):
    limits = (0, 0) if dtype == "int32" else oracle.LIMITS[dtype]
    return st.tuples(st.integers(*limits), st.just(dtype))


TARGETS = st.sampled_from(list(oracle.LIMITS)).flatmap(with_zero_point)
SCALES = st.floats(2.0**-60, 2.0**60, width=32) | st.floats(0.25, 4, width=32)
REALS = st.floats(allow_nan=False, allow_infinity=False, width=32) | st.floats(-300, 300)


@given(st.lists(REALS, min_size=1, max_size=4), SCALES, TARGETS)
def test_quantize(reals, scale, target):
    codes = arith.quantize(reals, scale, *target)
    assert codes.dtype == target[1]
    assert codes.tolist() == [oracle.quantize(real, scale, *target) for real in reals]


@pytest.mark.parametrize("scale", [1, 0.5, 0.1, 0.37, 1 / 255])
@pytest.mark.parametrize("zero_point", [0, 127, 128])
def test_quantize_at_and_near_ties(scale, zero_point):
    reals = (np.arange(-270, 270, 3) / 2 * scale).astype(np.float32)
    expected = [oracle.quantize(real, scale, zero_point, "uint8") for real in reals.tolist()]
    assert arith.quantize(reals, scale, zero_point, np.uint8).tolist() == expected


@given(st.integers(-(2**31), 2**31 - 1), SCALES, st.integers(-128, 65535))
def test_dequantize(code, scale, zero_point):
    real = arith.dequantize(np.int32(code), scale, zero_point)
    assert real.dtype == np.float32
    assert real.item() == oracle.dequantize(code, scale, zero_point)


def test_centring_does_not_wrap_in_the_codes_own_type():
    assert arith.dequantize(np.uint8([0, 255]), 1, np.uint8(200)).tolist() == [-200, 55]
    assert arith.dequantize(np.int8([-128]), 1, np.int8(127)).tolist() == [-255]


@st.composite
def sums_in_reach(draw):
    """Sums of any width, with a multiplier that brings them near the codes' range."""
    bits = draw(st.sampled_from([4, 16, 24, 31, 37, 38, 39, 40, 62, 63, 64, 65, 70]))
    sums = draw(st.lists(st.integers(-(2**bits), 2**bits), min_size=1, max_size=4))
    return sums, draw(st.floats(-2, 2)) * 2.0 ** (draw(st.integers(4, 16)) - bits)


@given(sums_in_reach(), TARGETS)
@example(([2**63, -1], 2.0**-60), (0, "int8"))
@example(([2**38 - 1, 1 - 2**38], (2**24 - 1) / 2**62), (0, "int8"))
@example(([2**39, -(2**39)], (2**24 - 1) / 2**62), (0, "int8"))
@example(([10**400, -(10**400)], 1e-9), (3, "uint8"))
def test_requantize_arrays_and_scalars(case, target):
    sums, real = case
    expected = [oracle.requantize(total, oracle.multiplier(real), *target) for total in sums]
    codes = arith.requantize(sums, real, *target)
    assert (codes.dtype, codes.tolist()) == (target[1], expected)
    assert [arith.requantize(total, real, *target).tolist() for total in sums] == expected


@given(st.integers(-140, 140), st.integers(1, 62), st.integers(0, 255))
def test_requantize_at_and_beside_ties(whole, shift, zero_point):
    sums = [((2 * whole + 1) << (shift - 1)) + nudge for nudge in (-1, 0, 1)]
    expected = [oracle.requantize(n, Fraction(1, 2**shift), zero_point, "uint8") for n in sums]
    assert arith.requantize(sums, 2.0**-shift, zero_point, np.uint8).tolist() == expected


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64", "uint64"])
def test_requantize_takes_the_limits_of_any_integer_type(dtype):
    sums = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    real = 0.7 * 100 / sums[1]
    expected = [oracle.requantize(total, oracle.multiplier(real), 0, "int8") for total in sums]
    assert arith.requantize(np.array(sums, dtype), real).tolist() == expected


def test_multipliers_and_zero_points_broadcast_by_channel():
    codes = arith.requantize([[10, 20], [30, 40]], [[0.5], [0.25]], [[1], [100]], np.uint8)
    assert codes.tolist() == [[6, 11], [108, 110]]


@pytest.mark.parametrize(
    ("sums", "multiplier", "zero_point", "codes"),
    [
        ([9, 11, -3], 0.5, 128, [132, 134, 126]),
        ([9, 11, -3], 0.5, 127, [131, 133, 125]),
        (5, 1 / 4, 0, 1),
        (-13_000_000, 1, 0, 0),
        (15, 0.5 * 2 / 0.25, 0, 60),
        ([], 1, 0, []),
    ],
)
def test_worked_requantizations(sums, multiplier, zero_point, codes):
    assert arith.requantize(sums, multiplier, zero_point, np.uint8).tolist() == codes


def test_conversion_saturates():
    assert arith.saturate([300, -300], np.int8).tolist() == [127, -128]
    assert arith.saturate(np.int8([-5, 127]), np.uint8).tolist() == [0, 127]
    assert arith.saturate(129_540, np.int16) == 32_767
    assert arith.quantize([300, -300, np.inf, -np.inf], 1).tolist() == [127, -128, 127, -128]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (arith.quantize, (np.nan, 1), "NaN"),
        (arith.quantize, (1, 0), "positive"),
        (arith.quantize, (1, -1), "positive"),
        (arith.quantize, (1, np.inf), "finite"),
        (arith.quantize, (1, 1, 0.5), "zero points must be integers"),
        (arith.quantize, (1, 1, 0, np.float32), "codes are integers"),
        (arith.dequantize, ([0.5], 1), "codes must be integers"),
        (arith.requantize, ([1, 2.0], 1), "sums must be integers"),
        (arith.requantize, (np.float32([1]), 1), "sums must be integers"),
        (arith.requantize, (1, np.nan), "finite"),
        (arith.requantize, (1, 2.0**23), "below"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises(Error, match=message):
        function(*arguments)
