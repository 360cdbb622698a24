import numpy as np
import pytest

from bittrue.graph import Window
from bittrue.quantizer.statistics import BAND, Moments, windows


@pytest.mark.parametrize("width", [1, 9, BAND, BAND + 1, 4 * BAND, 4 * BAND + 7])
def test_moments_are_whole_matrices_whatever_their_bands(width):
    rows = np.random.default_rng(0).integers(-9, 9, (5, 300, width)).astype(np.float32)
    moments = Moments(5, width)
    for part in np.array_split(rows, 7, 1):
        moments.add(part)
    moments.settle()
    np.testing.assert_array_equal(moments[3:9], (rows.swapaxes(1, 2) @ rows)[3:])


@pytest.mark.parametrize("most", [None, 3])
@pytest.mark.parametrize("by_channel", [False, True])
def test_windows_do_not_depend_on_the_layout_of_the_map(most, by_channel):
    planes = np.arange(1, 4 * 6 * 7 + 1, dtype=np.float32).reshape(4, 6, 7).transpose(1, 2, 0)
    window = Window((3, 3), (2, 1), (1, 1), ((1, 1), (1, 0)))
    expected = windows(planes.copy(), window, most, np.random.default_rng(0))
    found = windows(planes, window, most, np.random.default_rng(0), by_channel)
    np.testing.assert_array_equal(found, expected)
