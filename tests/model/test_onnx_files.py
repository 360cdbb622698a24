"""The forms that one network's ONNX file can take."""

import numpy as np
import onnx
import pytest
from PIL import Image

import bittrue
from bittrue import Error, Preprocess
from tests.onnx_models import Builder, random_feeds, small_resnet
from tests.quantized import decibels, in_float, quantized, samples

PLAIN = small_resnet()
CALIBRATION = samples(PLAIN, 12)
X = random_feeds(PLAIN)["x"]


def logits(model, calibration=CALIBRATION, x=X):
    integer_model = bittrue.quantize(model, calibration, integer_only=True, winograd="off")
    return integer_model.run(["logits"], {"x": x})[0]


@pytest.fixture(scope="module")
def expected():
    return logits(PLAIN)


@pytest.mark.parametrize("opset", range(9, onnx.defs.onnx_opset_version() + 1))
def test_every_opset(opset, expected):
    np.testing.assert_array_equal(logits(small_resnet(opset=opset)), expected)


def test_external_data(tmp_path, expected):
    onnx.save(small_resnet(), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    np.testing.assert_array_equal(logits(tmp_path / "m.onnx"), expected)


@pytest.mark.parametrize(
    "shape", [("n", 3, 16, 16), (4, 3, 16, 16), (1, 3, "h", 16), (None, 3, None, None)], ids=str
)
def test_other_declared_sizes(shape, expected):
    result = logits(small_resnet(shape), x=np.concatenate([X] * 3))
    np.testing.assert_array_equal(result, np.concatenate([expected] * 3))


def test_float16():
    halves = [{"x": feeds["x"].astype(np.float16)} for feeds in samples(PLAIN)]
    assert decibels(PLAIN, bittrue.quantize(small_resnet(dtype=np.float16), halves)) > 28


def channels_last(model):
    net = Builder()
    net.op("Transpose", net.input("x", ["n", 16, 16, 3]), perm=[0, 3, 1, 2], output="planes")
    net.nodes += model.graph.node
    net.nodes[1].input[0], net.initializers = "planes", model.graph.initializer
    return net.model("logits")


def test_channels_last(expected):
    calibration = [feeds["x"].transpose(0, 2, 3, 1) for feeds in CALIBRATION]
    result = logits(channels_last(small_resnet()), calibration, X.transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(result, expected)


def test_channels_last_with_stored_preprocessing(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 16, 16, 3), np.uint8)
    images = list(map(Image.fromarray, pixels))
    preprocess = Preprocess(16, mean=(0.485, 0.5, 0.406), std=(0.229, 0.5, 0.225))
    plain = bittrue.quantize(PLAIN, images, preprocess=preprocess)
    source = channels_last(small_resnet())
    bittrue.quantize(source, images, preprocess=preprocess).save(tmp_path / "m")
    loaded = bittrue.load(tmp_path / "m")
    codes = loaded.trace(loaded.prepare(images[0]))["x:quantize"].output
    np.testing.assert_array_equal(codes[0], pixels[0])
    assert loaded.classify(images) == plain.classify(images)


def test_several_inputs_and_outputs_are_kept_by_name():
    net = Builder()
    right, left = net.input("right", ["n", 3, 8, 8]), net.input("left", ["n", 2, 8, 8])
    net.input("unused", ["n", 4])
    joined = net.conv(net.op("Concat", left, right, axis=1), 5, 4, output="map")
    source = net.model(net.op("GlobalMaxPool", joined, output="peaks"), joined)
    source.graph.output.append(source.graph.input[1])
    model, feeds = quantized(source), random_feeds(source, batch=2)
    assert [port.name for port in model.get_inputs()] == ["right", "left", "unused"]
    assert [port.name for port in model.get_outputs()] == ["peaks", "map", "left"]
    assert decibels(source, model, batch=2) > 28
    chosen = model.run(["left", "peaks"], dict(reversed(feeds.items())))
    np.testing.assert_array_equal(chosen[0], in_float(source, feeds)[2])
    np.testing.assert_array_equal(chosen[1], model.run(None, feeds)[0])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_finite_are_named(value):
    net = Builder()
    source = net.model(net.op("Conv", net.input("x", [1, 1, 2, 2]), np.full((1, 1, 1, 1), value)))
    with pytest.raises(Error, match=r"constant0.*NaN or infinity"):
        quantized(source)
