import numpy as np
import pytest

from bittrue import graph as g
from bittrue.cpu.kernels.scaler import DoubleScaler, FloatScaler, IntegerScaler
from tests.cpu.harness import PADDED, assert_same_bytes, parts_named
from tests.cpu.test_random_graphs import batch_for
from tests.random_layers import WideBuilder


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pixels_that_share_a_register_keep_their_own_codes(channels):
    b, shape = WideBuilder(channels), (1, channels, 3, 23)
    source = b.input(shape, "uint8")
    joined, *sums = (
        b.convolution(source, PADDED, channels, dtype) for dtype in ("uint16", "int32", "int32")
    )
    graph = b.graph(joined, b.table(sums[0], "uint8"), b.gate(sums[1], "uint8"))
    assert graph.operators[0].residual is source
    assert_same_bytes(graph, batch_for(graph, shape, 1), threads=(1,))


@pytest.mark.parametrize(("gain", "scaler"), [(0.5, DoubleScaler), (1.5, IntegerScaler)])
def test_a_result_that_may_leave_32_bits_is_not_rescaled_as_a_double(gain, scaler):
    b, shape = WideBuilder(0), (1, 9, 4, 5)
    source = b.input(shape, "int32")
    output = b.like(source, shape, "int32")
    fields = {
        "multipliers": np.full((1, 9), 2 * gain, np.int32),
        "bias": np.zeros(9, np.int64),
        "shift": np.ones(9, np.int32),
    }
    clamp = g.Clamp(*(np.full(9, end, np.int32) for end in (-(2**31), 2**31 - 1)))
    graph = b.graph(b.append(g.Add, (source,), output, clamp=clamp, **fields))
    assert list(map(type, parts_named("scaler", graph, shape))) == [scaler]
    assert_same_bytes(graph, batch_for(graph, shape, 1), threads=(1,))


@pytest.mark.parametrize(("dtype", "least"), [("uint8", 2**-16), ("uint16", 2**-8)])
def test_a_sum_of_any_size_rounds_and_saturates_as_it_should(dtype, least):
    edges = np.array([0, 2**15, 2**22, 2**23, 2**24, 0x7F800000, 0x7FC00000, 2**31 - 200])
    middles, factors = np.meshgrid([*edges, *-edges], [least, 0.5, 0.375, 0.0123456, 77.7])
    b, shape, count = WideBuilder(0), (1, 1, 256), middles.size
    source, output = b.input(shape, "uint8"), b.tensor((1, count, 256), dtype)
    source.quantization.zero_point[:], output.quantization.zero_point[:] = 128, 0
    b.values[source] = np.arange(256, dtype=np.uint8).reshape(shape)
    fields = {
        "window": g.Window((1,), (1,), (1,), ((0, 0),)),
        "weights": np.ones((count, 1, 1), np.int8),
        "bias": middles.ravel().astype(np.int32),
        "rescale": b.rescale(factors.ravel()),
        "clamp": g.Clamp(*(np.full(count, end, np.int32) for end in (0, np.iinfo(dtype).max))),
    }
    graph = b.graph(b.append(g.Convolution, (source,), output, **fields))
    assert list(map(type, parts_named("scaler", graph, shape, "avx512vnni"))) == [FloatScaler]
    assert_same_bytes(graph, [b.values[source]], threads=(1,))


@pytest.mark.parametrize(("reach", "is_short"), [(2**15 - 1, True), (2**15 + 1, False)])
def test_only_results_that_fit_a_word_are_taken_from_the_low_half(reach, is_short):
    b, shape = WideBuilder(0), (1, 1, 256)
    source, output = b.input(shape, "uint8"), b.tensor((1, 35, 256), "uint8")
    source.quantization.zero_point[:] = output.quantization.zero_point[:] = 0
    b.values[source] = np.arange(256, dtype=np.uint8).reshape(shape)
    fields = {
        "window": g.Window((1,), (1,), (1,), ((0, 0),)),
        "weights": np.ones((35, 1, 1), np.int8),
        "bias": np.linspace(-2 * reach, 2 * reach - 255, 35).astype(np.int32),
        "rescale": b.rescale(np.full(35, 0.5)),
        "clamp": g.Clamp(*(np.full(35, end, np.int32) for end in (0, 255))),
    }
    graph = b.graph(b.append(g.Convolution, (source,), output, **fields))
    (scaler,) = parts_named("scaler", graph, shape, "avx512vnni")
    assert scaler.in_low_word == is_short
    assert_same_bytes(graph, [b.values[source]], threads=(1,))
