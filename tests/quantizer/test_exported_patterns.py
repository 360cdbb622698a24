"""Ways in which real networks come out of an exporter."""

import numpy as np
import pytest

from tests.onnx_models import Builder
from tests.quantized import decibels, quantized

SIZES = pytest.mark.parametrize("size", [[9, 9], ["h", "w"]], ids=["fixed", "free"])


def gated(size, operator="Mul"):
    net = Builder()
    x = net.conv(net.input("x", [1, 3, *size]), 3, 8)
    gate = net.op("Sigmoid", net.op("GlobalAveragePool", x))
    return net.model(net.op(operator, x, net.op("Expand", gate, net.op("Shape", x))))


@SIZES
@pytest.mark.parametrize("operator", ["Add", "Sub", "Mul"])
def test_a_gate_that_is_expanded_to_its_map_stays_integer(size, operator):
    model = gated(size, operator)
    assert decibels(model, quantized(model, integer_only=True)) > 30


def test_an_expand_can_be_kept_in_float():
    assert not quantized(gated([9, 9]), keep={"Expand0": "float"}).integer_only


def test_an_expand_that_gives_the_result_its_shape_is_not_passed_by():
    net = Builder()
    x = net.input("x", [1, 3, 1, 1])
    wide, tall = net.op("Expand", x, [1, 3, 1, 4]), net.op("Expand", x, [1, 3, 4, 4])
    model = net.model(net.op("Add", tall, wide), net.op("Mul", tall, tall))
    assert decibels(model, quantized(model)) > 30


@SIZES
def test_minus_infinity_around_a_max_pool_stays_integer(size):
    net = Builder()
    x = net.op("Sub", net.conv(net.input("x", [1, 3, *size]), 3, 8), 4.0)
    padded = net.op("Pad", x, [0, 0, 0, 0, 0, 0, 1, 1], -np.inf)
    model = net.model(net.conv(net.op("MaxPool", padded, kernel_shape=[2, 2]), 8, 4))
    assert decibels(model, quantized(model, integer_only=True)) > 30


def test_channels_that_are_split_into_branches_stay_innermost():
    net = Builder()
    x = net.op("Relu", net.conv(net.input("x", [1, 3, 9, 9]), 3, 24))
    branches = net.op("Reshape", x, [1, 2, 12, 9, 9])
    model = net.model(net.conv(net.op("ReduceMean", branches, axes=[1], keepdims=0), 12, 4))
    integer_model = quantized(model, integer_only=True)
    assert {t.channels for t in integer_model.graph.tensors if len(t.shape) == 5} == {12}
    assert decibels(model, integer_model) > 30
