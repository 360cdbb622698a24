import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bittrue import Error, arith
from tests.narrow_oracle import accumulate


@pytest.mark.parametrize(
    ("weights", "bits", "overflow", "total"),
    [
        ([127] * 4, 18, "wrap", 129_540),
        ([127] * 4, 16, "wrap", -1_532),
        ([127] * 4, 16, "saturate", 32_767),
        ([127, 127, -127, -127], 16, "saturate", -32_003),
        ([127, 127, -127, -127], 16, "wrap", 0),
        ([127] * 66_312, 32, "saturate", 2**31 - 1),
        ([], 16, "wrap", 0),
    ],
    ids=lambda part: len(part) if isinstance(part, list) else part,
)
def test_worked_sums(weights, bits, overflow, total):
    assert arith.accumulate([255 * weight for weight in weights], bits, overflow) == total


def test_20_bits_hold_the_worst_27_products_and_19_overflow():
    terms = [1000] + [-128 * -128] * 27
    assert [arith.accumulate(terms, bits) for bits in (20, 19)] == [443_368, 443_368 - 2**19]


@given(
    st.lists(st.integers(-(2**20), 2**20) | st.integers(-(2**65), 2**65), max_size=8),
    st.integers(2, 64),
    st.sampled_from(["wrap", "saturate"]),
)
def test_any_width(terms, bits, overflow):
    assert arith.accumulate(terms, bits, overflow) == accumulate(terms, bits, overflow)


def test_any_axis():
    terms = np.int8([[100, 100], [100, -100]])
    assert arith.accumulate(terms, 8, "saturate", axis=0).tolist() == [127, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], 1), "2 to 64 bits"),
        (([1], 16.0), "2 to 64 bits"),
        (([1], 16, "clip"), "wrap, saturate"),
        (([0.5], 16), "must be integers"),
        ((1, 16), "lack axis"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(Error, match=message):
        arith.accumulate(*arguments)
