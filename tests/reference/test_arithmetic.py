"""The reference as another circuit."""

import numpy as np
import pytest

from bittrue import Error
from bittrue.reference import Arithmetic, ReferenceExecutor
from tests.graph import layers
from tests.graph.layers import codes, convolution, rescale
from tests.narrow_oracle import ROUNDINGS, accumulate, rounded

each_overflow = pytest.mark.parametrize("overflow", ["wrap", "saturate"])


def run(layer, *values, **settings):
    sample = [np.asarray(v, t.dtype) for v, t in zip(values, layer.inputs, strict=True)]
    executor = ReferenceExecutor(layers.alone(layer), Arithmetic(**settings))
    return next(executor.layers(sample))[1]


@pytest.mark.parametrize(
    ("weights", "bits", "overflow", "total", "overflows"),
    [
        ([127] * 4, 18, "saturate", 129_540, 0),
        ([127] * 4, 16, "wrap", -1_532, 1),
        ([127] * 4, 16, "saturate", 32_767, 1),
        ([127, 127, -127, -127], 16, "saturate", -32_003, 1),
        ([127, 127, -127, -127], 16, "wrap", 0, 0),
    ],
)
def test_worked_sums(weights, bits, overflow, total, overflows):
    layer = convolution(codes((1, 4)), [weights])
    trace = run(layer, [[255] * 4], accumulator_bits=bits, overflow=overflow)
    assert (trace.sums.item(), trace.overflows, trace.accumulations) == (total, overflows, 1)


@each_overflow
def test_a_direct_sum_takes_the_bias_then_the_products_then_the_residual(overflow):
    rng, x = np.random.default_rng(0), codes((1, 3, 2, 2), zero_point=128)
    skip = codes((1, 40, 1, 1), zero_point=128, name="skip")
    weights, bias = rng.integers(-127, 128, (40, 3, 2, 2)), rng.integers(-20_000, 20_000, 40)
    fields = {"bias": np.int32(bias), "residual_gain": np.full(40, 90, np.int32)}
    layer = convolution(x, weights, inputs=(x, skip), **fields)
    values, residual = rng.integers(-128, 128, x.shape), rng.integers(-128, 128, skip.shape)
    terms = np.column_stack([bias, (weights * values).reshape(40, -1), 90 * residual.ravel()])
    expected = [accumulate(row, 15, overflow) for row in terms]
    trace = run(layer, values + 128, residual + 128, accumulator_bits=15, overflow=overflow)
    assert trace.sums.ravel().tolist() == expected
    assert trace.overflows == np.count_nonzero(terms.sum(1) != expected) > 0


@each_overflow
def test_winograd_narrows_its_tap_sums_and_its_sums(overflow):
    rng, x = np.random.default_rng(1), codes((1, 9, 2, 2), zero_point=128)
    weights = rng.integers(-127, 128, (16, 1, 9))
    layer = layers.winograd(x, weights=np.int8(weights), every_gain=3, bias=np.int32([5000]))
    trace = run(layer, rng.integers(0, 256, x.shape), accumulator_bits=14, overflow=overflow)
    terms = weights[:, 0] * trace.stages["shrunk"].reshape(16, 9)
    taps = np.array([accumulate(row, 14, overflow) for row in terms])
    matrix = np.array(layer.tile.output_matrix)
    products = (matrix @ (3 * taps).reshape(4, 4) @ matrix.T).ravel()
    sums = [accumulate([5000, product], 14, overflow) for product in products]
    assert trace.stages["tap_sums"].ravel().tolist() == taps.tolist()
    assert trace.sums.ravel().tolist() == sums
    assert trace.overflows == sum(taps != terms.sum(1)) + sum(sums != products + 5000) > 0


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_every_rescale_takes_the_rounding(rounding):
    x, values = codes((1, 1, 256), zero_point=128), np.arange(256).reshape(1, 1, 256)
    quarter = rescale(shift=25)
    for layer in (
        convolution(x, [[[1]]], rescale=quarter),
        layers.average_pool(x, layers.window((1,)), rescale=quarter),
        layers.add(x, multipliers=np.int32([[1]]), shift=np.int32([2])),
    ):
        expected = [rounded(total, 0.25, rounding) for total in range(-128, 128)]
        assert run(layer, values, rounding=rounding).output.ravel().tolist() == expected


def test_add_and_pools_stay_wide():
    x = codes((1, 1, 4))
    for layer in layers.add(x), layers.average_pool(x):
        assert set(run(layer, [[[255] * 4]], accumulator_bits=4).output.ravel()) == {255}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"accumulator_bits": 0}, "2 to 64 bits"),
        ({"overflow": "saturate"}, "give accumulator_bits"),
        ({"overflow": "clip"}, "wrap, saturate"),
        ({"rounding": "up"}, "half_even"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(Error, match=message):
        Arithmetic(**settings)
