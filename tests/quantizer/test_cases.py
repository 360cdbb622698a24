"""Small models on which int8 tools often go wrong, with their right values."""

import numpy as np
import pytest

import bittrue
from tests.onnx_models import Builder
from tests.quantized import decibels, in_float, quantized, run_on


def one_conv(shape, weights, bias, then=None, **attributes):
    net = Builder()
    y = net.op("Conv", net.input("x", shape), np.float32(weights), np.float32(bias), **attributes)
    return net.model(net.op(then, y) if then else y)


def one_op(operator, shape, **attributes):
    net = Builder()
    return net.model(net.op(operator, net.input("x", shape), **attributes))


@pytest.mark.parametrize("winograd", ["off", "F4i"])
def test_tiny_weights_keep_their_bias(winograd):
    model = one_conv([1, 1, 3, 3], np.full((2, 1, 3, 3), 1e-7), [5, -4.5])
    result = run_on(model, np.ones((1, 1, 3, 3)), winograd=winograd)
    np.testing.assert_allclose(result.ravel(), [5, -4.5], atol=1e-4)


def test_a_channel_of_zero_weights_gives_its_bias():
    model = one_conv([1, 1, 2, 2], np.reshape([0, 1], (2, 1, 1, 1)), [0.7, 0])
    np.testing.assert_allclose(run_on(model, np.ones((1, 1, 2, 2)))[0, 0], 0.7, atol=1e-6)


def test_a_tensor_that_is_always_zero_gets_a_finite_positive_scale():
    net = Builder()
    dead = net.op(
        "Relu", net.op("Conv", net.input("x", [1, 1, 2, 2]), np.zeros((3, 1, 1, 1))), output="dead"
    )
    model = bittrue.quantize(net.model(net.conv(dead, 3, 2)), [np.zeros((1, 1, 2, 2), np.float32)])
    scales = np.concatenate([t.codes.scale for t in model.graph.tensors if t.codes])
    assert np.isfinite(scales).all()
    assert (scales > 0).all()


def test_shared_constants_are_quantized_for_each_use():
    net = Builder()
    x, weights, bias = (
        net.input("x", [1, 4, 6, 6]),
        net.constant(net.normal(4, 4, 1, 1)),
        net.constant(net.normal(4)),
    )
    tenfold = net.op("Conv", x, 10 * np.eye(4).reshape(4, 4, 1, 1))
    outputs = [net.op("Conv", source, weights, bias) for source in (x, tenfold)]
    outputs += [net.batch_norm(net.op("Conv", x, weights), 4) for _ in range(2)]
    model = net.model(*outputs)
    assert decibels(model, quantized(model)) > 30


def test_relu_is_the_clamp():
    model = one_conv([1, 1, 1, 2], np.ones((1, 1, 1, 1)), [0], "Relu")
    np.testing.assert_allclose(run_on(model, [[[[-1, 1]]]]).ravel(), [0, 1], atol=1 / 255)


@pytest.mark.parametrize("winograd", ["off", "F2", "F4i"])
def test_padding_is_the_zero_point(winograd):
    model = one_conv([1, 2, 6, 6], np.ones((1, 2, 3, 3)), [0], pads=[1] * 4)
    x = np.random.default_rng(0).uniform(-1, 3, (1, 2, 6, 6)).astype(np.float32)
    np.testing.assert_allclose(
        run_on(model, x, winograd=winograd), in_float(model, {"x": x})[0], atol=0.25
    )


@pytest.mark.parametrize(
    ("mode", "expected"), [("SAME_UPPER", [9, 6, 6, 4]), ("SAME_LOWER", [4, 6, 6, 9])]
)
def test_same_padding(mode, expected):
    model = one_conv([1, 1, 4, 4], np.ones((1, 1, 3, 3)), [0], strides=[2, 2], auto_pad=mode)
    np.testing.assert_allclose(run_on(model, np.ones((1, 1, 4, 4))).ravel(), expected, atol=1e-3)


def test_max_pool_drops_a_window_that_starts_in_the_padding():
    model = one_op("MaxPool", [1, 1, 5], kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1)
    np.testing.assert_allclose(run_on(model, [[[1, 2, 3, 4, 5]]]).ravel(), [1, 3, 5], atol=0.02)


def test_average_pool_counts_pads_but_not_the_overhang():
    attributes = {
        "kernel_shape": [7],
        "strides": [3],
        "pads": [3, 3],
        "ceil_mode": 1,
        "count_include_pad": 1,
    }
    result = run_on(one_op("AveragePool", [1, 1, 9], **attributes), np.ones((1, 1, 9)))
    np.testing.assert_allclose(result.ravel(), [4 / 7, 1, 6 / 7, 1 / 2], atol=1e-3)


def test_the_mean_of_a_full_map_is_the_top_code():
    net = Builder()
    mean = net.op("GlobalAveragePool", net.input("x", [1, 1, 33, 33]), name="mean")
    x = np.ones((1, 1, 33, 33), np.float32)
    layer = bittrue.quantize(net.model(net.conv(mean, 1, 1, (1, 1))), [x]).trace({"x": x})["mean"]
    assert (layer.inputs[0] == 255).all()
    assert layer.output.item() == 255


def test_a_sum_too_long_for_its_accumulator_gets_coarser_weights():
    terms, net = 70_000, Builder()
    model = net.model(net.op("MatMul", net.input("x", [1, terms]), np.ones((terms, 1))))
    integer_model = bittrue.quantize(model, [x := np.ones((1, terms), np.float32)])
    assert integer_model.graph.operators[1].weights.max() < 127
    np.testing.assert_allclose(integer_model.run(None, {"x": x})[0], terms, rtol=0.005)
