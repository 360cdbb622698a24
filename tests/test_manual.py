"""The manual's Python examples run, on small stand-ins for the files that they name."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import bittrue
from tests.onnx_models import Builder, small_resnet

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    onnx.save(small_resnet((1, 3, 224, 224), width=4), folder / "model.onnx")
    net = Builder()
    x = net.pair(net.input("x", [1, 3, 8, 8]), 0.02, np.uint8(128))
    onnx.save(net.model(net.pair(net.conv(x, 3, 4), 0.1, np.uint8(128))), folder / "model.qdq.onnx")
    (folder / "photos").mkdir()
    for name in "cat.jpg", *(f"photos/{n}.png" for n in range(4)):
        Image.fromarray(rng.integers(0, 256, (32, 32, 3), np.uint8)).save(folder / name)
    for n in range(2):
        np.save(folder / f"batch{n}.npy", rng.standard_normal((2, 3, 224, 224), np.float32))
    model = bittrue.quantize(folder / "model.onnx", folder / "photos", preprocess="imagenet")
    model.save(folder / "model.int8.safetensors")
    for suffix in "onnx", "int8.safetensors":
        (folder / f"resnet18.{suffix}").symlink_to(f"model.{suffix}")
    return folder


PAGES = "../README", "quantizing", "running", "file-format", "deployment", "inspecting"


@pytest.mark.parametrize("page", [f"{name}.md" for name in PAGES])
def test_the_examples_run_in_order(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert examples
    names = {}
    for example in examples:
        if "torch.onnx" not in example:  # that one downloads a model
            exec(compile(example, page, "exec"), names)
