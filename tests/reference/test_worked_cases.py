"""Small layers whose right results are known."""

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.arith import TILES
from tests.graph import layers
from tests.graph.layers import codes, convolution, rescale, run, window


@pytest.mark.parametrize(
    ("centred", "weights", "total"),
    [
        ([255] * 2, [127] * 2, 64_770),
        ([255] * 4, [127] * 4, 129_540),
        ([255] * 64, [127] * 64, 2_072_640),
        ([255] * 4, [127, 127, -127, -127], 0),
        ([255] * 66_311, [127] * 66_311, 2_147_481_735),
    ],
    ids=lambda part: len(part) if isinstance(part, list) else part,
)
def test_sums_of_extreme_codes(centred, weights, total):
    trace = run(convolution(codes((1, len(weights))), [weights]), [centred])
    assert trace.sums.item() == trace.output.item() == total


def test_the_trace_keeps_and_counts_what_saturated():
    trace = run(layers.quantize(codes((1, 4), zero_point=128)), [[300, -300, 127, -128]])
    assert (trace.output.astype(int) - 128).tolist() == [[127, -128, 127, -128]]
    assert (trace.unclamped - 128).tolist() == [[300, -300, 127, -128]]
    assert (trace.saturated_low, trace.saturated_high) == (1, 1)


def test_the_zero_of_a_relu_is_the_zero_point():
    x, y = codes((1, 1, 3), zero_point=128), codes((1, 1, 3), zero_point=77, name="y")
    relu = g.Clamp(np.int32([77]), np.int32([255]))
    trace = run(convolution(x, [[[1]]], y, clamp=relu), [[[127, 128, 129]]])
    assert trace.output.tolist() == [[[77, 77, 78]]]
    assert (trace.saturated_low, trace.saturated_high) == (1, 0)


@pytest.mark.parametrize("zero_point", [0, 64])
@pytest.mark.parametrize(
    ("same", "sums"), [("upper", [[9, 6], [6, 4]]), ("lower", [[4, 6], [6, 9]])]
)
def test_same_padding_is_the_zero_point(same, sums, zero_point):
    x, sliding = codes((1, 1, 4, 4), zero_point=zero_point), window((3, 3), stride=2, same=same)
    layer = convolution(x, np.ones((1, 1, 3, 3)), window=sliding)
    assert run(layer, np.full(x.shape, zero_point + 1)).output[0, 0].tolist() == sums


def test_max_pool_in_ceil_mode_ignores_padding():
    sliding = window((2,), stride=2, pad=1, ceil_mode=True)
    layer = layers.max_pool(codes((1, 1, 5), zero_point=200), sliding)
    assert run(layer, [[[1, 2, 3, 4, 5]]]).output.tolist() == [[[1, 3, 5]]]


def test_average_pool_counts_pads_but_not_the_overhang():
    sliding = window((7,), stride=3, pad=3, ceil_mode=True)
    layer = layers.average_pool(codes((1, 1, 9)), sliding, count_padding=True)
    assert run(layer, np.full((1, 1, 9), 14)).output.tolist() == [[[8, 14, 12, 7]]]


@pytest.mark.parametrize(("dtype", "code"), [("uint8", 255), ("uint16", 65535)])
@pytest.mark.parametrize("size", [1, 7, 33, 224])
def test_the_mean_of_equal_codes_is_that_code(dtype, code, size):
    x = codes((1, 1, size, size), dtype)
    assert run(layers.average_pool(x), np.full(x.shape, code)).output.item() == code


@pytest.mark.parametrize("sizes", [(1, 1), (4, 4), (5, 7)])
def test_winograd_equals_direct_convolution_where_nothing_rounds(sizes):
    rng, x = np.random.default_rng(0), codes((1, 3, *sizes), zero_point=100)
    kernels, values = rng.integers(-14, 15, (1, 3, 3, 3)), rng.integers(69, 132, x.shape)
    doubled = np.rint(2 * TILES["F2"].weight_matrix())
    weights = np.einsum("ak,oikl,bl->aboi", doubled, kernels, doubled).reshape(16, 1, 3)
    fast = layers.winograd(x, weights=weights.astype(np.int8), rescale=rescale(shift=25))
    direct = convolution(x, kernels, window=fast.window)
    assert np.array_equal(run(fast, values).output, run(direct, values).output)
