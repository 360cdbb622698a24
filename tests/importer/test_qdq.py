import numpy as np
import pytest

from bittrue.errors import Error
from bittrue.importer.model import FloatModel
from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder

SCALES = np.array([0.01, 0.02, 0.005, 0.015])


@pytest.fixture
def net():
    net = Builder(opset=21)
    net.input("x", [1, 4, 5, 5])
    return net


def stored(net, *shape, scale=SCALES, zero_point=0, dtype=np.int8, axis=0):
    limits = np.iinfo(dtype)
    codes = np.linspace(limits.min, limits.max, np.prod(shape)).astype(dtype)
    codes = net.random.permutation(codes).reshape(shape)
    zero_point = np.full(np.shape(scale), zero_point, dtype)
    return net.op("DequantizeLinear", codes, scale, zero_point, axis=axis)


def test_a_layer_keeps_its_scales(net):
    x = net.pair("x", 0.03, np.int8(-3))
    bias = net.op("DequantizeLinear", np.int32([900, -70, 0, 5]), SCALES * 0.03, axis=0)
    y = net.op("Relu", net.op("Conv", x, stored(net, 4, 4, 3, 3), bias))
    y = net.pair(y, 0.11, np.uint8(0))
    graph = imported(net.model(y))
    entry, conv = graph.nodes
    assert (entry.outputs, conv.outputs, conv.low) == ((x,), (y,), 0)
    np.testing.assert_allclose(conv.weight_scale, SCALES, rtol=1e-6)
    assert {name: codes.zero_point.item() for name, codes in graph.given.items()} == {x: 125, y: 0}


@pytest.mark.parametrize(("zero_point", "fits"), [(128, True), (100, False)])
def test_unsigned_weights(net, zero_point, fits):
    weights = stored(net, 4, 4, 1, 1, scale=0.01, zero_point=zero_point, dtype=np.uint8)
    (conv,) = imported(net.model(net.op("Conv", "x", weights))).nodes
    assert (conv.weight_scale is not None) == fits


def test_scales_along_the_inputs_are_not_kept(net):
    (conv,) = imported(net.model(net.op("Conv", "x", stored(net, 4, 4, 1, 1, axis=1)))).nodes
    assert conv.weight_scale is None


def test_float_weights_behind_a_pair_a_transpose_and_a_scale(net):
    weights = net.pair(net.constant(net.normal(4, 5)), SCALES, np.zeros(4, np.int8), axis=0)
    y = net.op("Mul", net.op("MatMul", "x", net.op("Transpose", weights)), 2.0)
    (dense,) = imported(net.model(y)).nodes
    np.testing.assert_allclose(dense.weight_scale, 2 * SCALES, rtol=1e-6)


def test_nothing_folds_across_given_codes(net):
    y = net.pair(net.conv("x", 4, 4), 0.05, np.uint8(120))
    y = net.pair(
        net.op("Sigmoid", net.pair(net.op("Relu", y), 0.04, np.uint8(0))), 0.01, np.int8(0)
    )
    y = net.pair(net.op("MaxPool", y, kernel_shape=[2, 2]), 0.01, np.int8(0))
    graph = imported(net.model(y))
    assert kinds(graph) == ["Conv", "Affine", "Function", "MaxPool", "Affine"]
    assert len(graph.given) == 4


def test_a_pair_for_each_reader_is_one_pair(net):
    y = net.conv("x", 4, 4)
    outputs = [net.conv(net.pair(y, 0.05, np.uint8(120)), 4, 2) for _ in range(2)]
    assert kinds(imported(net.model(*outputs))) == ["Conv"] * 3


def test_sixteen_bits_by_channel(net):
    (codes,) = imported(net.model(net.pair("x", SCALES, np.int16([0, 1, 2, -3])))).given.values()
    assert (codes.bits, codes.axis, codes.zero_point[3]) == (16, 1, 32765)


def test_clipped_codes(net):
    codes = net.op("Clip", net.op("QuantizeLinear", "x", 0.01, np.uint8(27)), "", np.uint8(127))
    (node,) = imported(net.model(net.op("DequantizeLinear", codes, 0.01, np.uint8(27)))).nodes
    assert node.high == pytest.approx(1)


def test_halves_that_differ_stay_in_float(net):
    y = net.op("DequantizeLinear", net.op("QuantizeLinear", "x", 0.01), 0.02)
    graph = imported(net.model(y))
    assert (kinds(graph), graph.given) == (["Foreign"], {})


def test_a_scale_of_zero_is_named(net):
    with pytest.raises(Error, match=r"DequantizeLinear0.*scale is not positive"):
        FloatModel(net.model(net.pair("x", 0.0, np.uint8(0))))
