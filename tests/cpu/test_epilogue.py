import numpy as np
import pytest

from bittrue import graph as g
from bittrue.cpu.kernels.scaler import DoubleScaler, IntegerScaler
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
