import numpy as np
import pytest

from bittrue import graph as g
from bittrue.arith import TILES
from bittrue.errors import Error
from tests.graph.layers import alone, codes, convolution, rescale, result, run, window, winograd
from tests.random_graphs import Builder, random_input

MAP = codes((1, 1, 4, 4))
KERNEL = np.ones((1, 1, 3, 3))


def long_sum(terms, weight=127, dtype="uint8", zero_point=0, **fields):
    source = codes((1, terms), dtype, zero_point)
    return convolution(source, np.full((1, terms), weight), **fields)


@pytest.mark.parametrize(("weight", "zero_point"), [(127, 0), (-127, 0), (127, 255)])
def test_the_longest_sum_that_fits_32_bits(weight, zero_point):
    assert long_sum(66_311, weight, zero_point=zero_point).sums.bits == 32
    with pytest.raises(Error, match="layer 'probe': the accumulator may need 33 bits"):
        long_sum(66_312, weight, zero_point=zero_point)


def test_the_bias_counts_toward_the_bound():
    room = 2**31 - 1 - 255 * 127
    assert run(long_sum(1, bias=np.int32([room])), [[255]]).output.item() == 2**31 - 1
    with pytest.raises(Error, match="33 bits"):
        long_sum(1, bias=np.int32([room + 1]))


@pytest.mark.parametrize(("dtype", "largest"), [("uint8", 255), ("uint16", 65535)])
def test_the_residual_counts_toward_the_bound(dtype, largest):
    def with_gain(gain):
        inputs = codes((1, 1)), codes((1, 1), dtype, name="skip")
        return long_sum(1, inputs=inputs, residual_gain=np.int32([gain]))

    gain = (2**31 - 1 - 255 * 127) // largest
    assert with_gain(gain).sums.high.item() == gain * largest + 255 * 127
    with pytest.raises(Error, match="33 bits"):
        with_gain(gain + 1)


def test_each_byte_plane_of_a_16_bit_input_must_fit():
    options = {"dtype": "uint16", "zero_point": 2**15, "rescale": rescale(2**20)}
    assert long_sum(66_311, **options).sums.bits == 40
    with pytest.raises(Error, match="byte plane's sum may need 33 bits"):
        long_sum(66_312, **options)


def test_a_wide_sum_times_its_multiplier_must_fit():
    most = (2**62 - 1) // (60_000 * 127 * 65535)
    layer = long_sum(60_000, dtype="uint16", rescale=rescale(most, 62))
    assert run(layer, np.full((1, 60_000), 65535)).output.item() == 1
    with pytest.raises(Error, match="63 bits"):
        long_sum(60_000, dtype="uint16", rescale=rescale(most + 1, 62))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"weights": np.ones((1, 1, 3, 3), np.int16)}, "weights must be int8"),
        ({"weights": np.ones((1, 2, 3, 3), np.int8)}, "weights must be int8 of shape"),
        ({"window": window((3, 5))}, "weights must be int8 of shape"),
        ({"window": window((3,))}, "1 spatial axes"),
        ({"bias": np.int32([0, 0])}, "the bias"),
        ({"rescale": rescale(2**24)}, "multipliers"),
        ({"rescale": rescale(-1)}, "multipliers"),
        ({"rescale": rescale(channels=2)}, "multipliers"),
        ({"rescale": rescale(shift=0)}, "shifts"),
        ({"rescale": rescale(shift=63)}, "shifts"),
        ({"clamp": g.Clamp(np.int32([5]), np.int32([4]))}, "cross"),
        ({"output": result(MAP, dtype="uint8"), "clamp": g.Clamp(*np.int32([[0], [256]]))}, "255"),
        ({"inputs": ()}, "takes 1 inputs"),
        ({"outputs": ()}, "no output"),
        ({"inputs": (MAP, MAP)}, "takes 1 inputs"),
        ({"inputs": (codes((2, 1, 4, 4)),)}, "one sample"),
        ({"inputs": (codes((1, 4, 4, 1), axis=3),)}, "axis 1"),
        ({"inputs": (codes((1, 1, 4, 4), "int32"),)}, "uint8 or uint16"),
        ({"inputs": (g.Tensor("x", (1, 1, 4, 4)),)}, "uint8 or uint16"),
        ({"residual_gain": np.int32([1])}, "takes 2 inputs"),
        ({"inputs": (MAP, MAP), "residual_gain": np.int32([0])}, "residual gains"),
        ({"inputs": (MAP, codes((1, 2, 2, 2))), "residual_gain": np.int32([1])}, "channels of"),
    ],
)
def test_convolution_refusals(fields, message):
    with pytest.raises(Error, match=message):
        convolution(MAP, KERNEL, **fields)


def test_sizes_are_checked_when_bound():
    inputs = codes((1, 1, None, None)), codes((1, 1, None, None), name="skip")
    graph = alone(convolution(MAP, KERNEL, inputs=inputs, residual_gain=np.int32([1])))
    assert graph.bind([(1, 1, 5, 9), (1, 1, 3, 7)])[graph.outputs[0]] == (1, 1, 3, 7)
    with pytest.raises(Error, match="'probe': it cannot add"):
        graph.bind([(1, 1, 5, 9), (1, 1, 3, 1)])
    with pytest.raises(Error, match="smaller than its window"):
        graph.bind([(1, 1, 2, 9), (1, 1, 1, 7)])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"window": window((3, 3), stride=2)}, "3x3 window of stride 1"),
        ({"window": window((3, 3), dilation=2)}, "3x3 window of stride 1"),
        ({"window": window((5, 5))}, "3x3 window of stride 1"),
        ({"inputs": (codes((1, 1, 4, 4), "uint16"),)}, "8-bit input"),
        ({"tile": TILES["F4i"]}, "weights must be"),
        ({"shrink": np.full((16, 1), -1, np.int16)}, "shrink"),
        ({"shrink": np.ones((16, 2), np.int16)}, "shrink"),
        ({"every_gain": 0}, "gains"),
        ({"every_gain": 65}, "gains"),
    ],
)
def test_winograd_refusals(fields, message):
    with pytest.raises(Error, match=message):
        winograd(MAP, **fields)


def test_a_transformed_input_must_fit_16_bits():
    f2 = TILES["F2"]
    loud = type(f2)("loud", ((12, 0, 0, 0), *f2.input_matrix[1:]), f2.output_matrix)
    with pytest.raises(Error, match="'transformed' may need 17 bits"):
        winograd(MAP, tile=loud)


@pytest.mark.parametrize(
    ("inputs", "stage"), [(230, "products"), (2065, "gained"), (132_105, "tap_sums")]
)
def test_the_first_winograd_stage_that_overflows_is_named(inputs, stage):
    with pytest.raises(Error, match=f"'{stage}' may need 33 bits"):
        winograd(codes((1, inputs, 4, 4), zero_point=128), weight=127, every_gain=64)


def test_the_widest_winograd_layer_that_fits():
    layer = winograd(codes((1, 229, 4, 4), zero_point=128), weight=127, every_gain=64)
    assert layer.sums.magnitude.item() == 9 * 229 * 128 * 127 * 64


@pytest.mark.parametrize("name", TILES)
@pytest.mark.parametrize("zero_point", [0, 100, 255])
def test_each_transformed_bound_is_reached(name, zero_point):
    tile, size = TILES[name], TILES[name].span + 2
    signs = np.einsum("ai,bj->abij", tile.input_matrix, tile.input_matrix).reshape(-1, size, size)
    source = codes((1, tile.taps, size, size), zero_point=zero_point)
    layer = winograd(source, name, window=window((3, 3)))
    bounds = layer.stages["transformed"]
    for end, worst in (bounds.high, signs > 0), (bounds.low, signs < 0):
        seen = run(layer, 255 * worst[None]).stages["transformed"][0, :, :, 0, 0]
        assert seen.diagonal().tolist() == end.diagonal().tolist()


@pytest.mark.parametrize("name", TILES)
def test_every_winograd_stage_stays_within_its_bounds(name):
    b = Builder(0)
    b.winograd(b.input((1, 2, 40, 40), "uint8"), name, channels=3, residual=False)
    layer = b.operators[-1]
    trace = run(layer, random_input(b.rng, layer.input, (1, 2, 40, 40)))
    bounds = layer.stages | {"sums": layer.sums}
    for stage, values in (trace.stages | {"sums": trace.sums}).items():
        assert np.all(bounds[stage].low <= values.min((-2, -1))), stage
        assert np.all(values.max((-2, -1)) <= bounds[stage].high), stage
