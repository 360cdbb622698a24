import numpy as np
import pytest
from PIL import Image

import bittrue
from tests.onnx_models import small_resnet

MODEL = small_resnet()
X = np.random.default_rng(0).normal(size=(12, 3, 16, 16)).astype(np.float32)


class Reader:
    """Refills one array, as readers do."""

    def __init__(self):
        self.rows, self.array = iter(X), np.empty_like(X[:1])

    def get_next(self):
        if (row := next(self.rows, None)) is None:
            return None
        self.array[0] = row
        return {"x": self.array}


def test_every_form_of_the_same_samples_gives_the_same_file(tmp_path):
    (tmp_path / "arrays").mkdir()
    np.save(tmp_path / "arrays/a.npy", X[:5])
    np.save(tmp_path / "arrays/b.npy", X[5:])
    files = set()
    for form in (X, [X[:7], X[7:]], ({"x": x[None]} for x in X), Reader(), tmp_path / "arrays"):
        bittrue.quantize(MODEL, form).save(tmp_path / "model")
        files.add((tmp_path / "model").read_bytes())
    assert len(files) == 1


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        ([], "holds no sample"),
        (list(X), r"item 0: input 'x' must have shape \(batch, 3, 16, 16\)"),
        ([X, X * np.inf], "item 1: 'x' holds NaN or infinity"),
        ([{"y": X}], r"not \['y'\]"),
        (7, "not int"),
    ],
)
def test_wrong_samples_are_named(calibration, message):
    with pytest.raises(bittrue.Error, match=message):
        bittrue.quantize(MODEL, calibration)


def test_folders_that_cannot_calibrate_are_named(tmp_path):
    with pytest.raises(bittrue.Error, match="is empty"):
        bittrue.quantize(MODEL, tmp_path)
    Image.new("RGB", (300, 300)).save(tmp_path / "a.png")
    with pytest.raises(bittrue.Error, match="never guessed"):
        bittrue.quantize(MODEL, tmp_path)
    with pytest.raises(bittrue.Error, match=r"a\.png.*does not suit the model.*224"):
        bittrue.quantize(MODEL, tmp_path, preprocess="imagenet")
