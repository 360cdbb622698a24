import numpy as np
import pytest

from bittrue import Error, arith


@pytest.mark.parametrize(("dtype", "zeros"), [(np.int8, (0, -5, 3)), (np.uint8, (128, 0, 77))])
@pytest.mark.parametrize(
    ("function", "exact"), [(arith.add, np.add), (arith.multiply, np.multiply)]
)
def test_every_pair_of_codes(function, exact, dtype, zeros):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    codes = np.arange(low, high + 1)
    a, b = (codes[:, None].astype(dtype), 0.375, zeros[0]), (codes.astype(dtype), 0.125, zeros[1])
    reals = exact((codes[:, None] - zeros[0]) * 0.375, (codes - zeros[1]) * 0.125)
    result = function(a, b, 0.25, zeros[2], dtype)
    assert result.codes.dtype == dtype
    assert np.array_equal(result.codes, (np.rint(reals / 0.25) + zeros[2]).clip(low, high))


def test_a_result_is_an_operand():
    product = arith.multiply((3, 0.5), (5, 2), 0.25)
    assert product.codes == 60
    assert arith.add(product, (1, 0.5), 1).codes == 16
    assert arith.add(product, (1, 0.5), 1, rounding="floor").codes == 15


@pytest.mark.parametrize("function", [arith.add, arith.multiply])
@pytest.mark.parametrize(
    ("operand", "message"),
    [
        ([1, 2], "an operand is"),
        (([0.5, 1], 1), "must be integers"),
        (([1, 2], 0), "positive and finite"),
        (([1, 2**20], 1), "16 bits"),
        (([1, 2, 3], 1), "do not broadcast"),
    ],
)
def test_refusals(function, operand, message):
    with pytest.raises(Error, match=message):
        function(operand, ([1, 2], 1), 1)
