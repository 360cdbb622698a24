from itertools import product

import numpy as np
import pytest

from bittrue.errors import Error
from bittrue.graph import Window
from bittrue.graph.taps import window_taps
from tests import oracle
from tests.graph.layers import window


@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize("same", [None, "upper", "lower"])
def test_every_small_window_follows_the_onnx_definitions(same, ceil_mode):
    all_pads = [(0, 0)] if same else [(0, 0), (0, 1), (1, 1), (2, 0), (1, 4)]
    for size, kernel, stride, dilation, pads in product(
        range(1, 8), (1, 2, 3, 5), (1, 2, 3), (1, 2), all_pads
    ):
        sliding = Window((kernel,), (stride,), (dilation,), (pads,), same, ceil_mode)
        count, *padding = oracle.slide(sliding, 0, size)
        if count < 1:
            with pytest.raises(Error, match="smaller than its window"):
                sliding.output_sizes((size,))
            continue
        assert sliding.output_sizes((size,)) == (count,)
        assert sliding.padding((size,)) == (tuple(padding),)
        covered = [
            [taps[k,][0] + 1 if (k,) in taps else 0 for k in range(kernel)]
            for _, taps, _ in oracle.windows(sliding, (size,))
        ]
        assert np.stack(list(window_taps(np.arange(size) + 1, sliding)), 1).tolist() == covered


def test_a_planar_window_adds_its_unit_axes_first():
    line = Window((3,), (2,), (4,), ((1, 0),), ceil_mode=True)
    assert line.planar() == Window((1, 3), (1, 2), (1, 4), ((0, 0), (1, 0)), ceil_mode=True)
    assert Window().planar() == window((1, 1))


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": (0,)},
        {"kernel": (1, 1, 1)},
        {"kernel": (3,), "stride": 0},
        {"kernel": (3,), "dilation": 0},
        {"kernel": (3,), "dilation": 2**15},
        {"kernel": (3,), "pad": -1},
        {"kernel": (3,), "pad": 2**16 + 1},
    ],
)
def test_refusals(options):
    with pytest.raises(Error, match="Window"):
        window(**options)


def test_every_part_needs_the_same_axes():
    with pytest.raises(Error, match="same 0 to 2 axes"):
        Window((3, 3), (1,), (1, 1), ((0, 0), (0, 0)))
