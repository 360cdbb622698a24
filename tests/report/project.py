"""A user's folder: a small classifier, its quantized file, photos and class names."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from PIL import Image

import bittrue
from tests.onnx_models import small_resnet

CLASSES = [f"class {index}" for index in range(10)]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    source, file, photos = folder / "float.onnx", folder / "int8.safetensors", folder / "photos"
    onnx.save(small_resnet(), source)
    photos.mkdir()
    random = np.random.default_rng(0)
    images = [photos / f"photo{index:02}.png" for index in range(12)]
    for image in images:
        patches = Image.fromarray(random.integers(0, 256, (3, 3, 3), np.uint8))
        patches.resize((24, 20)).save(image)
    preprocess = bittrue.Preprocess(resize=16, mean=0.5, std=0.25)
    model = bittrue.quantize(source, photos, preprocess=preprocess, classes=CLASSES)
    model.save(file)
    x = np.concatenate([model.prepare(image)["x"] for image in images])
    logits = model.run(None, {"x": x})[0]
    return SimpleNamespace(
        source=source, file=file, photos=photos, images=images, model=model, x=x, logits=logits
    )
