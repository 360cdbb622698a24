"""Each operator that has an integer form, from the ONNX model to its result."""

import numpy as np
import pytest

import bittrue
from tests.onnx_models import Builder
from tests.quantized import decibels, in_float, samples
from tests.quantizer.blocks import (
    ACTIVATIONS,
    CHANGING_SIZE,
    ENDINGS,
    JOINS,
    KEEPING_SIZE,
    chain,
    conv,
)

MAPS = KEEPING_SIZE | CHANGING_SIZE
FREE = ["n", 8, "h", "w"]


def assert_near_float(model, sizes=(11,), least=25):
    calibration = [feeds for size in sizes for feeds in samples(model, free_size=size)]
    integer_model = bittrue.quantize(model, calibration, integer_only=True)
    for size in sizes:
        assert decibels(model, integer_model, 2, free_size=size, batch=2) > least


@pytest.mark.parametrize("name", MAPS | ENDINGS)
def test_alone(name):
    assert_near_float(chain((MAPS | ENDINGS)[name]), least=30)


@pytest.mark.parametrize("name", MAPS)
def test_between_layers_at_any_size(name):
    assert_near_float(chain(conv(), MAPS[name], conv(), shape=FREE), (5, 12))


@pytest.mark.parametrize("name", ENDINGS)
def test_after_a_layer_at_any_size(name):
    assert_near_float(chain(conv(), ENDINGS[name], shape=FREE), (5, 12))


@pytest.mark.parametrize("name", JOINS)
@pytest.mark.parametrize("shape", [[1, 8, 6, 7], FREE], ids=["fixed", "free"])
def test_joins(name, shape):
    net = Builder(opset=20)
    y = JOINS[name](net, net.input("a", shape), conv()(net, net.input("b", shape)))
    assert_near_float(net.model(y, conv()(net, y)), (5, 12))


@pytest.mark.parametrize("operator", ["Add", "Sub", "Mul"])
@pytest.mark.parametrize("shape", [(1, 8, 1, 1), (1, 1, 6, 7), (1, 8, 6, 1), (1, 1, 1, 1)])
@pytest.mark.parametrize("is_constant", [False, True])
def test_broadcasting(operator, shape, is_constant):
    net = Builder()
    x = conv()(net, net.input("x", [1, 8, 6, 7]))
    other = net.normal(*shape) if is_constant else net.input("other", shape)
    assert_near_float(net.model(net.op(operator, other, x)))


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("ends", [(-0.01, 0.02), (-6, 6), (-400, 300)], ids=str)
def test_an_activation_is_right_to_within_an_8_bit_step_everywhere(name, ends):
    model = chain(ACTIVATIONS[name], shape=[1, 8, 1, 2001])
    x = np.tile(np.linspace(*ends, 2001, dtype=np.float32), (1, 8, 1, 1))
    (result,) = bittrue.quantize(model, [x], integer_only=True).run(None, {"x": x})
    (exact,) = in_float(model, {"x": x})
    input_step = np.ptp(ends) / 2**15
    np.testing.assert_allclose(
        result, exact, atol=np.ptp(np.append(exact, np.float64(0))) / 255 + input_step
    )
