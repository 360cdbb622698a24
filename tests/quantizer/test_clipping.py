import numpy as np

from bittrue.quantizer.clipping import Histogram

VALUES = np.abs(np.random.default_rng(0).laplace(size=(200_000, 2, 1)) * [[1], [40]]).astype(
    np.float32
)


def histogram():
    result = Histogram(2)
    for part in np.split(VALUES, 4):
        result.add(part)
    return result


def test_max_is_exact_for_each_tap_or_for_all():
    np.testing.assert_array_equal(histogram().limits("max", True), VALUES.max((0, 2)))
    np.testing.assert_array_equal(histogram().limits("max", False), [VALUES.max()] * 2)


def test_percentile_is_within_a_bin():
    expected = np.percentile(VALUES, 99.999, axis=(0, 2), method="inverted_cdf")
    np.testing.assert_allclose(histogram().limits("percentile", True), expected, rtol=1 / 32)


def test_mse_is_near_the_best_of_a_search():
    def error(limit, values=VALUES[:, 0]):
        return np.mean((np.rint(values / limit * 127).clip(max=127) * limit / 127 - values) ** 2)

    found = error(histogram().limits("mse", True)[0])
    assert found < 1.02 * min(map(error, np.linspace(5, VALUES[:, 0].max(), 40)))
    assert found < error(VALUES[:, 0].max())
