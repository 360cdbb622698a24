"""Each operator against the oracle, on small random layers."""

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.arith import TILES
from tests import oracle
from tests.graph.layers import codes, convolution, run
from tests.random_graphs import Builder

each_seed = pytest.mark.parametrize("seed", range(8))
each_width = pytest.mark.parametrize("dtype", ["uint8", "uint16"])


def small_map(seed, dtype, rank=None, least=1):
    b = Builder(seed)
    sizes = b.rng.integers(least, 10, rank or b.pick(1, 2, 2)).tolist()
    return b, b.input((1, b.pick(2, 3), *sizes), dtype)


def assert_last_layer_matches(b, definition):
    layer = b.operators[-1]
    expected = definition(layer, *(b.values[tensor] for tensor in layer.inputs))
    output = b.values[layer.output]
    assert output.dtype == layer.output.dtype
    assert {at: value.item() for at, value in np.ndenumerate(output)} == expected


@each_seed
@each_width
def test_convolution(seed, dtype):
    b, x = small_map(seed, dtype)
    sliding = b.window(b.shape(x)[2:])
    for output_type in "uint8", "uint16", "int32":
        b.convolution(x, sliding, 4, output_type)
        assert_last_layer_matches(b, oracle.convolution)
    assert b.operators[-1].residual is not None


@each_width
@pytest.mark.parametrize("shape", [(1, 17), (1, 3, 5), (2, 3, 2, 4)])
def test_dense(dtype, shape):
    b = Builder(len(shape))
    x = b.input(shape, dtype, axis=len(shape) - 1)
    for output_type in "uint16", "uint8", "int32":
        b.convolution(x, g.Window(), 3, output_type)
        assert_last_layer_matches(b, oracle.convolution)
    assert b.operators[-1].residual is not None


def test_a_layer_too_large_for_one_matrix_product():
    rng = np.random.default_rng(0)
    weights, x = rng.integers(-127, 128, (70, 2**15), np.int8), rng.integers(0, 256, (1, 2**15))
    assert np.array_equal(run(convolution(codes(x.shape), weights), x).output, x @ weights.T)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tile", TILES)
def test_winograd(seed, tile):
    b, x = small_map(seed, "uint8", rank=2, least=3)
    pads = [((1, 1), (1, 1)), ((0, 0), (0, 0)), ((2, 0), (0, 1)), ((0, 3), (1, 1))][seed]
    for output_type in b.pick("uint8", "uint16"), "int32":
        b.winograd(x, tile, 4, output_type, pads)
        assert_last_layer_matches(b, oracle.winograd)
    assert b.operators[-1].residual is not None


@each_seed
def test_add(seed):
    b, x = small_map(seed, "uint16" if seed % 2 else "uint8")
    others = [b.input(b.shape(x), b.code_type()) for _ in range(seed % 3)]
    for output_type in "uint8", "uint16", "int32":
        b.add([x, *others], output_type)
        assert_last_layer_matches(b, oracle.add)


@each_seed
@each_width
@pytest.mark.parametrize(
    ("kind", "definition"), [(g.MaxPool, oracle.max_pool), (g.AveragePool, oracle.average_pool)]
)
def test_pools(seed, dtype, kind, definition):
    b, x = small_map(seed, dtype)
    for whole in False, False, False, True:
        b.pool(x, kind, whole)
        assert_last_layer_matches(b, definition)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32"])
@pytest.mark.parametrize("axis", [1, 2, 3])
def test_conversions(dtype, axis):
    b = Builder(axis)
    quantized = b.quantize(b.input((1, 4, 5, 6), "float32"), dtype, axis)
    assert_last_layer_matches(b, oracle.quantize_layer)
    b.dequantize(quantized)
    assert_last_layer_matches(b, oracle.dequantize_layer)


@each_seed
@pytest.mark.parametrize("form", ["shifted", "ieee754"])
def test_softmax(seed, form):
    b, x = small_map(seed, ("uint8", "uint16", "int32")[seed % 3])
    b.softmax(x, form)
    assert_last_layer_matches(b, oracle.softmax_layer)


@each_seed
def test_reshape_keeps_the_row_major_order(seed):
    b, x = small_map(seed, "uint8")
    y = b.reshape(x)
    assert b.shape(y) == y.shape
    assert b.values[y].tobytes() == b.values[x].tobytes()
