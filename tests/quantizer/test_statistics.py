import numpy as np
import pytest

from bittrue.quantizer.statistics import BAND, Moments


@pytest.mark.parametrize("width", [1, 9, BAND, BAND + 1, 4 * BAND, 4 * BAND + 7])
def test_moments_are_whole_matrices_whatever_their_bands(width):
    rows = np.random.default_rng(0).integers(-9, 9, (5, 300, width)).astype(np.float32)
    moments = Moments(5, width)
    for part in np.array_split(rows, 7, 1):
        moments.add(part)
    moments.settle()
    np.testing.assert_array_equal(moments[3:9], (rows.swapaxes(1, 2) @ rows)[3:])
