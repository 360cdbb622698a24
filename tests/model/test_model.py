import subprocess
import sys

import numpy as np
import onnx
import pytest
from PIL import Image

import bittrue
from bittrue import Error, Preprocess, arith
from bittrue.cpu import host_isas
from tests.onnx_models import Builder, small_resnet
from tests.quantized import in_float, quantized

PREPROCESS = Preprocess(16, mean=(0.485, 0.5, 0.406), std=(0.229, 0.5, 0.225))
NAMES = [f"class {n}" for n in range(10)]
X = np.random.default_rng(0).normal(size=(5, 3, 16, 16)).astype(np.float32)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for n in range(12):
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).save(folder / f"{n}.png")
    return folder


@pytest.fixture(scope="module")
def model(photos):
    source = small_resnet()
    onnx.helper.set_model_props(source, {"license": "MIT"})
    return bittrue.quantize(source, photos, preprocess=PREPROCESS, classes=NAMES, winograd="F4i")


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("saved") / "model.safetensors")
    return path


def test_every_engine_gives_the_same_bytes_alone_or_in_a_batch(model, saved):
    expected = bittrue.load(saved, backend="reference").run(None, {"x": X})[0]
    for loaded in [
        model,
        *(bittrue.load(saved, isa=i, threads=t) for i in host_isas() for t in (1, 2)),
    ]:
        alone = np.concatenate([loaded.run(["logits"], {"x": x[None]})[0] for x in X])
        assert alone.tobytes() == loaded.run(None, {"x": X})[0].tobytes() == expected.tobytes()


def test_a_trace_has_the_same_bytes_and_every_layer(model):
    trace = model.trace({"x": X})
    assert list(trace) == [layer.name for layer in model.graph.operators]
    assert trace["logits:dequantize"].output.tobytes() == model.run(None, {"x": X})[0].tobytes()
    first = trace["Conv0"]
    assert first.sums.shape == first.output.shape == (5, 8, 16, 16)
    assert first.saturated_low == (first.unclamped < 0).sum() > 0


def test_the_file_keeps_ports_metadata_names_and_preprocessing(saved):
    loaded = bittrue.load(saved)
    ports = [(p.name, p.shape, p.type) for p in loaded.get_inputs() + loaded.get_outputs()]
    assert ports == [
        ("x", ["batch", 3, 16, 16], "tensor(float)"),
        ("logits", ["batch", 10], "tensor(float)"),
    ]
    assert loaded.get_modelmeta().custom_metadata_map == {"license": "MIT"}
    assert (loaded.preprocess, loaded.classes, loaded.integer_only) == (
        PREPROCESS,
        tuple(NAMES),
        True,
    )


def test_an_images_pixels_are_its_codes(model, photos):
    codes = model.trace(model.prepare(photos / "0.png"))["x:quantize"].output
    np.testing.assert_array_equal(codes[0].transpose(1, 2, 0), Image.open(photos / "0.png"))


def test_classify_is_the_integer_softmax_of_the_logits(model, photos):
    (ranked,) = model.classify([photos / "3.png"], top=4)
    feeds = model.prepare(photos / "3.png")
    probabilities = arith.softmax(model.run(None, feeds)[0][0])
    best = np.argsort(-probabilities)[:4]
    assert ranked == [(n, NAMES[n], probabilities[n]) for n in best]
    assert best[0] == in_float(small_resnet(), feeds)[0].argmax()


def test_a_models_own_softmax_is_not_applied_twice():
    net = Builder()
    model = quantized(net.model(net.op("Softmax", net.dense(net.input("x", [1, 6]), 6, 4))))
    feeds = {"x": X[:1, 0, 0, :6]}
    assert [p.probability for p in model.rank(feeds)[0]] == sorted(model.run(None, feeds)[0][0])[
        ::-1
    ]


def test_float_segments_survive_the_file(tmp_path):
    model = quantized(small_resnet(), keep={"Conv1": "float"})
    model.save(tmp_path / "m")
    for backend in ("cpu", "reference"):
        result = bittrue.load(tmp_path / "m", backend).run(None, {"x": X})[0]
        np.testing.assert_array_equal(result, model.run(None, {"x": X})[0])


def test_strided_read_only_and_float64_inputs_work(model):
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    for x in (frozen, X.astype(np.float64), X.tolist()):
        np.testing.assert_array_equal(model.run(None, {"x": x})[0], model.run(None, {"x": X})[0])


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("names", "feeds", "message"),
    [
        (None, {"image": X}, r"inputs \['x'\], not \['image'\]"),
        (None, X, "takes a dict"),
        (["y"], {"x": X}, r"outputs \['logits'\], not 'y'"),
        (None, {"x": X[0]}, r"shape \(batch, 3, 16, 16\), not \(3, 16, 16\)"),
        (None, {"x": X[:, :, 1:]}, r"not \(5, 3, 15, 16\)"),
        (None, {"x": X[:0]}, r"not \(0, 3, 16, 16\)"),
        (None, {"x": X.astype(np.uint8)}, "must hold floats"),
        (None, {"x": X * np.nan}, "'x' holds NaN or infinity"),
    ],
)
def test_wrong_feeds_are_named(saved, backend, names, feeds, message):
    with pytest.raises(Error, match=message):
        bittrue.load(saved, backend).run(names, feeds)


def test_running_loads_no_onnx(saved, photos):
    script = (
        f"import sys, bittrue; bittrue.load({str(saved)!r}).classify([{str(photos / '0.png')!r}]);"
        "print([name for name in sys.modules if name.startswith('onnx')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_every_layer_is_timed():
    model = quantized(small_resnet(), keep={"Conv1": "float"})
    seconds = model.time_layers({"x": X}, repeats=3)
    assert list(seconds) == [layer.name for layer in model.graph.operators]
    assert min(seconds.values()) >= 0
