"""Each operator against the oracle, on small random layers."""

from itertools import product
from typing import get_args

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.arith import TILES
from bittrue.errors import Error
from bittrue.graph.indexing import WHOLE, Coordinates, Cut, Nearest, Padding, Picks, Sampling
from tests import oracle
from tests.graph.layers import codes, convolution, interpolate, run, select, table, window
from tests.random_graphs import Builder
from tests.random_layers import WideBuilder

each_seed = pytest.mark.parametrize("seed", range(8))
each_width = pytest.mark.parametrize("dtype", ["uint8", "uint16"])


def small_map(seed, dtype, rank=None, least=1):
    b = WideBuilder(seed)
    sizes = b.rng.integers(least, 10, rank or b.pick(1, 2, 2)).tolist()
    return b, b.input((1, b.pick(2, 3), *sizes), dtype)


def assert_last_layer_matches(b, definition):
    assert_built_layer_matches(b, b.operators[-1], definition)


def assert_built_layer_matches(b, layer, definition):
    inputs = [b.values[tensor] for tensor in layer.inputs]
    assert_matches(layer, definition, inputs, b.values[layer.output])


def assert_matches(layer, definition, inputs, output=None):
    expected = definition(layer, *inputs)
    output = run(layer, *inputs).output if output is None else output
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


@pytest.mark.parametrize("tile", TILES)
def test_winograd_in_groups(tile):
    b = Builder(0)
    b.winograd(b.input((1, 6, 5, 4), "uint8"), tile, 9, "int32", groups=3)
    assert_last_layer_matches(b, oracle.winograd)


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


@each_seed
@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
def test_grouped_and_transposed_convolution(seed, depthwise, transposed):
    b = WideBuilder(seed)
    x = b.input((1, 4, *[(5, 3), (7,), (1, 4)][seed % 3]), "uint16" if seed % 2 else "uint8")
    definition = oracle.transposed_convolution if transposed else oracle.convolution
    b.grouped(x, depthwise, transposed)
    assert_last_layer_matches(b, definition)


@pytest.mark.parametrize("pads", [(-2, -1), (-3, 4), (5, -4)])
def test_a_transposed_convolution_whose_pads_cut_the_map(pads):
    layer = convolution(
        codes((1, 1, 4), zero_point=9),
        [[[3, -5]]],
        window=g.Window((2,), (1,), (2,), (pads,), spacing=(3,)),
    )
    assert_matches(layer, oracle.transposed_convolution, [np.array([[[1, 20, 255, 7]]])])


def test_a_grouped_dense_layer():
    layer = convolution(codes((1, 4), zero_point=3), np.arange(12).reshape(6, 2) - 5, groups=2)
    assert_matches(layer, oracle.convolution, [np.array([[0, 255, 17, 4]])])


def test_windows_too_many_to_lay_out_are_refused():
    layer = convolution(
        codes((1, 1, 1)), np.ones((1, 1, 2**16)), window=window((2**16,), pad=2**16)
    )
    with pytest.raises(Error, match="too many for the reference"):
        run(layer, [[[1]]])


@each_seed
@each_width
@pytest.mark.parametrize(
    ("maker", "definitions"),
    [
        ("table", {g.Table: oracle.table}),
        ("gate", {g.Gate: oracle.gate}),
        ("multiply", {g.Multiply: oracle.multiply}),
        ("broadcast_sum", {g.Constant: oracle.constant, g.Add: oracle.add}),
        ("select", {g.Select: oracle.select}),
        ("interpolate", {g.Interpolate: oracle.interpolate}),
        ("transpose", {g.Transpose: oracle.transpose}),
        ("concat", {g.Concat: oracle.concat}),
        ("depth_to_space", {g.DepthToSpace: oracle.depth_to_space}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_tables_products_and_movements(seed, dtype, maker, definitions):
    b, x = small_map(seed, dtype, rank=2 if maker == "depth_to_space" else None)
    getattr(b, maker)(x)
    layers = [layer for layer in b.operators if type(layer) in definitions]
    assert set(map(type, layers)) == set(definitions)
    for layer in layers:
        assert_built_layer_matches(b, layer, definitions[type(layer)])


@each_seed
def test_a_table_and_its_proof_at_every_knot_and_past_both_ends(seed):
    b = WideBuilder(seed)
    b.table(b.input((1, 2, 1), "int32"))
    made = b.operators[-1]
    names = "width_bits", "first", "bend_shift", "bases", "slopes", "bends", "rescale"
    layer = table(codes((1, 2, None), "int32"), **{name: getattr(made, name) for name in names})
    knots = [(layer.first + k) * 2**layer.width_bits for k in range(33)] + [-(2**20), 2**20]
    points = [n + step for n in knots for step in (-1, 0, 1)] + list(oracle.LIMITS["int32"])
    points += b.rng.integers(-(2**20), 2**20, 50).tolist()
    assert_matches(layer, oracle.table, [np.array([[points, points]])])
    for channel, code in product(range(2), points):
        entry, stages = oracle.table_stages(layer, channel, code)
        for name, value in stages.items():
            assert layer.stages[name].low[entry] <= value <= layer.stages[name].high[entry]
        assert layer.sums.low[channel] <= stages["value"] // 128 <= layer.sums.high[channel]


LINE = np.array([[[9, 250, 0, 31, 255, 100, 7]]])


@pytest.mark.parametrize("coordinates", get_args(Coordinates))
@pytest.mark.parametrize(
    "length", [{"size": n} for n in (1, 3, 7, 14, 20)] + [{"scale": s} for s in (0.25, 0.5, 2.5)]
)
def test_each_way_to_resize(coordinates, length):
    source = codes(LINE.shape)
    assert_matches(
        interpolate(source, Sampling(**length, coordinates=coordinates)), oracle.interpolate, [LINE]
    )
    for nearest in get_args(Nearest):
        rule = Sampling(**length, coordinates=coordinates, nearest=nearest)
        assert_matches(select(source, WHOLE, WHOLE, rule), oracle.select, [LINE])


@pytest.mark.parametrize(
    "rule",
    [Cut(-2, -(10**30), -3), Cut(1, 10**30, 10**30), Picks((-1, 0, 0, -7))]
    + [
        Padding(*pads, mode)
        for pads in [(16, 9), (-2, 6), (3, -6)]
        for mode in ("constant", "reflect", "edge", "wrap")
    ],
)
def test_cuts_picks_and_long_or_negative_pads(rule):
    assert_matches(select(codes(LINE.shape), WHOLE, WHOLE, rule), oracle.select, [LINE])


def test_a_second_input_gives_the_size():
    inputs = codes(LINE.shape), codes((1, 3, None), name="like")
    values = [LINE, np.zeros((1, 3, 11))]
    assert_matches(interpolate(inputs[0], Sampling(), inputs=inputs), oracle.interpolate, values)
    layer = select(inputs[0], WHOLE, WHOLE, Sampling(), inputs=inputs)
    assert_matches(layer, oracle.select, values)


def test_resizing_a_row_into_a_column_never_holds_the_square():
    side = 2**18
    layer = interpolate(codes((1, 1, 1, side)), Sampling(size=side), Sampling(size=1))
    output = run(layer, np.full((1, 1, 1, side), 7)).output
    assert np.array_equal(output, np.full((1, 1, side, 1), 7))
