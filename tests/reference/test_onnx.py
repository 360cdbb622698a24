"""The same integers as ONNX's own evaluator."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from bittrue import arith
from bittrue import graph as g
from tests.graph.layers import codes, convolution, quantize, rescale, run
from tests.random_graphs import extreme

WINDOWS = [
    g.Window((3, 3), (1, 1), (1, 1), ((1, 1), (1, 1))),
    g.Window((1, 1), (2, 2), (1, 1), ((0, 0), (0, 0))),
    g.Window((2, 3), (1, 2), (2, 1), ((0, 2), (1, 0))),
    g.Window((3,), (2,), (2,), ((2, 1),)),
]


def evaluate(operator, *inputs, **attributes):
    feeds = {f"input{n}": np.asarray(value) for n, value in enumerate(inputs)}
    node = helper.make_node(operator, list(feeds), ["y"], **attributes)
    return ReferenceEvaluator(node, opsets={"": 21}).run(None, feeds)[0]


def convolution_case(sliding, zero_point):
    """A tensor, its codes, weights for four outputs, and the window as ONNX attributes."""
    rng, x = (
        np.random.default_rng(zero_point),
        codes((1, 3, *(7, 6)[: sliding.rank]), "uint8", zero_point),
    )
    attributes = {
        "strides": sliding.strides,
        "dilations": sliding.dilations,
        "pads": [pair[end] for end in (0, 1) for pair in sliding.pads],
    }
    weights = extreme(rng, -127, 127, (4, 3, *sliding.kernel), np.int8)
    return x, extreme(rng, 0, 255, x.shape, np.uint8), weights, attributes


@pytest.mark.parametrize("sliding", WINDOWS)
@pytest.mark.parametrize("zero_point", [0, 127, 255])
def test_conv_integer(sliding, zero_point):
    x, values, weights, attributes = convolution_case(sliding, zero_point)
    expected = evaluate("ConvInteger", values, weights, np.uint8(zero_point), **attributes)
    assert np.array_equal(run(convolution(x, weights, window=sliding), values).output, expected)


@pytest.mark.parametrize("sliding", WINDOWS)
@pytest.mark.parametrize("output_zero", [0, 128])
def test_qlinear_conv_with_powers_of_two(sliding, output_zero):
    """The evaluator adds the zero point before it rounds, so only an even one keeps ties."""
    x, values, weights, attributes = convolution_case(sliding, 101)
    bias, shift = np.int32([-900, 0, 5, 77]), 9
    y = codes((1, 4, *[None] * sliding.rank), zero_point=output_zero, name="y")
    layer = convolution(x, weights, y, window=sliding, bias=bias, rescale=rescale(1, shift, 4))
    expected = evaluate(
        "QLinearConv",
        *(values, np.float32(0.5), np.uint8(101)),
        *(weights, np.float32(2.0**-shift), np.int8(0)),
        *(np.float32(0.5), np.uint8(output_zero), bias),
        **attributes,
    )
    assert np.array_equal(run(layer, values).output, expected)


@pytest.mark.parametrize("shape", [(1, 300), (1, 5, 33)])
@pytest.mark.parametrize("zero_point", [0, 131])
def test_matmul_integer(shape, zero_point):
    rng, axis = np.random.default_rng(0), len(shape) - 1
    values = extreme(rng, 0, 255, shape, np.uint8)
    weights = extreme(rng, -127, 127, (7, shape[-1]), np.int8)
    x = codes(shape, zero_point=zero_point, axis=axis)
    y = codes((*shape[:-1], 7), "int32", name="y", axis=axis)
    expected = evaluate("MatMulInteger", values, weights.T, np.uint8(zero_point), np.int8(0))
    assert np.array_equal(run(convolution(x, weights, y), values).output, expected)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_quantize_linear(dtype):
    scales, zeros = np.float32([1, 0.5, 0.1, 0.37]), np.array([0, 127, 128, 255], dtype)
    reals = (np.arange(-600, 600) / 2 * scales[:, None]).astype(np.float32)[None]
    expected = evaluate("QuantizeLinear", reals, scales, zeros, axis=1)
    layer = quantize(codes(reals.shape, dtype, zeros, scale=scales))
    assert np.array_equal(run(layer, reals).output, expected)
    assert np.array_equal(arith.quantize(reals, scales[:, None], zeros[:, None], dtype), expected)
