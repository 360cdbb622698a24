"""Models that end by picking among values."""

import numpy as np
import onnx
import pytest
from PIL import Image

import bittrue
from bittrue.report import evaluate
from tests.onnx_models import Builder, random_feeds
from tests.quantized import in_float, quantized


def body(net, channels=5):
    x = net.op("Relu", net.conv(net.input("x", [1, 3, 12, 12]), 3, 8))
    return net.conv(x, 8, channels, output="logits")


def class_map():
    net = Builder()
    return net.model(net.op("ArgMax", body(net), axis=1, keepdims=0, output="y"))


def mask():
    net = Builder()
    return net.model(net.op("Greater", net.op("Sigmoid", body(net), output="p"), 0.5, output="y"))


@pytest.mark.parametrize(
    ("make", "judged", "kind"), [(class_map, "logits", "int64"), (mask, "p", "bool")]
)
def test_an_output_keeps_its_type_and_its_source_is_judged(make, judged, kind, tmp_path):
    model = make()
    quantized(model).save(tmp_path / "model")
    loaded, feeds = bittrue.load(tmp_path / "model"), random_feeds(model)
    (result,), (exact,) = loaded.run(None, feeds), in_float(model, feeds)
    assert (result.dtype, loaded.get_outputs()[0].type) == (kind, f"tensor({kind})")
    assert (result == exact).mean() > 0.95
    assert list(loaded.summary.sqnr) == [judged]
    assert loaded.summary.sqnr[judged] > 25


def test_indices_stay_whole_beside_their_scores():
    net = Builder()
    scores = net.op("Flatten", body(net))
    net.op("TopK", scores, [3], axis=1, output=["best", "places"])
    joined = net.op("Concat", "best", net.op("Cast", "places", to=1), axis=1, output="y")
    model = net.model(joined, "places")
    integer_model = quantized(model)
    y, places = integer_model.run(None, random_feeds(model))
    assert np.array_equal(y[:, 3:], places)
    assert not integer_model.is_classifier


@pytest.mark.parametrize("threshold", [1.0, 1e6])
def test_a_list_of_boxes_has_any_length(threshold):
    net = Builder()
    rows = net.op("Reshape", body(net), [1, 5, 144])
    boxes = net.op("Transpose", net.op("Slice", rows, [0], [4], [1]), perm=[0, 2, 1])
    scores = net.op("Slice", rows, [4], [5], [1])
    picks = net.op("NonMaxSuppression", boxes, scores, [200], [0.99], [threshold])
    places = net.op("Gather", picks, 2, axis=1)
    model = net.model(net.op("Gather", net.op("Reshape", scores, [144]), places, output="y"))
    feeds = random_feeds(model)
    (result,), (exact,) = quantized(model).run(None, feeds), in_float(model, feeds)
    assert abs(len(result) - len(exact)) <= len(exact) // 8
    np.testing.assert_allclose(result[:5], exact[:5], atol=0.1)


def test_eval_counts_equal_indices(tmp_path):
    onnx.save(class_map(), tmp_path / "float.onnx")
    for n, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (8, 12, 12, 3), np.uint8)):
        Image.fromarray(pixels).save(tmp_path / f"{n}.png")
    preprocess = bittrue.Preprocess(resize=12, crop=12, mean=0.5, std=0.25)
    model = bittrue.quantize(tmp_path / "float.onnx", tmp_path, preprocess=preprocess)
    found = evaluate(model, tmp_path, against=tmp_path / "float.onnx")
    assert found.sqnr == {}
    assert 0.95 < found.equal["y"] <= 1
