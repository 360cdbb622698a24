"""Models that ONNX Runtime's own quantizer wrote."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import bittrue
from bittrue.graph import Linear
from tests.onnx_models import Builder, small_resnet
from tests.qdq_models import in_qdq_form, run_as_written
from tests.quantized import samples
from tests.quantizer.blocks import CHANGING_SIZE, ENDINGS, JOINS, KEEPING_SIZE, chain, conv, then

BLOCKS = KEEPING_SIZE | CHANGING_SIZE | ENDINGS


def branched(*names):
    net = Builder(opset=20)
    x = conv()(net, net.input("x", [1, 8, 8, 8]))
    x = JOINS["concat_channels"](net, x, then(conv(), BLOCKS["relu6"])(net, x))
    return net.model(then(*map(BLOCKS.get, names))(net, x))


MODELS = {
    "resnet": small_resnet(),
    "mobile": branched("hard_swish", "depthwise", "squeeze_and_excite", "pointwise", "classifier"),
    "decoder": branched("silu", "nearest", "conv", "leaky_relu", "transposed"),
}


def constants_of(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def assert_keeps_scales_and_weights(source, model):
    constants = constants_of(source)
    producers = {name: node for node in source.graph.node for name in node.output}
    layers = {op.name: op for op in model.graph.operators if isinstance(op, Linear)}
    for node in (node for node in source.graph.node if node.op_type in ("Conv", "Gemm")):
        activation, weights = (producers[name].input for name in node.input[:2])
        layer, zero_point = layers[node.name], constants[activation[2]]
        np.testing.assert_array_equal(layer.weights, constants[weights[0]])
        assert (layer.input.codes.scale == constants[activation[1]]).all()
        unsigned = int(zero_point) - np.iinfo(zero_point.dtype).min
        assert (layer.input.codes.zero_point == unsigned).all()


def assert_within_two_steps(source, model):
    last = next(node for node in source.graph.node if source.graph.output[0].name in node.output)
    step = constants_of(source)[last.input[1]]
    for feeds in samples(source, 4, 1000):
        difference = model.run(None, feeds)[0] - run_as_written(source, feeds)[0]
        assert np.abs(difference).max() <= 2.01 * step


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("signed", [False, True], ids=["uint8", "int8"])
@pytest.mark.parametrize("per_channel", [False, True], ids=["tensor", "channel"])
def test_scales_and_weights_are_kept_with_or_without_samples(name, signed, per_channel, tmp_path):
    source = onnx.load(in_qdq_form(MODELS[name], tmp_path, signed, per_channel))
    for calibration in None, samples(source, 8):
        model = bittrue.quantize(source, calibration, integer_only=True)
        assert_keeps_scales_and_weights(source, model)
        assert_within_two_steps(source, model)


@pytest.mark.parametrize("seed", range(4))
def test_a_flipped_code_is_not_taken_for_mixed_samples(seed, tmp_path):
    net = Builder(seed)
    model = net.model(conv(output="y")(net, conv()(net, net.input("x", ["n", 8, "h", "w"]))))
    assert bittrue.quantize(in_qdq_form(model, tmp_path)).summary.sqnr["y"] > 30


@pytest.mark.parametrize("first", ["swapped_sides", "shift", "max_pool"])
def test_an_input_without_a_scale_takes_its_range_from_the_next_tensor(first, tmp_path):
    source = onnx.load(in_qdq_form(chain(BLOCKS[first], conv()), tmp_path))
    assert_within_two_steps(source, bittrue.quantize(source, integer_only=True))


def test_a_float_model_needs_samples():
    with pytest.raises(bittrue.Error, match="needs calibration data"):
        bittrue.quantize(MODELS["resnet"])
