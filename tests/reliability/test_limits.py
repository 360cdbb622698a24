"""What is past a limit is refused before it is read, made or expanded."""

import os
import struct
import zlib

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

import bittrue
from tests.onnx_models import Builder, one_node


def many_nodes(path):
    model = one_node("Relu", [1, 4])
    model.graph.node.extend([model.graph.node[0]] * 2**16)
    onnx.save(model, path)


def nested_functions(path, calls=lambda level: f"F{level + 1}"):
    """Each calls the next twice."""
    model = one_node("F0", [1, 4], domain="local")
    for level in range(40):
        steps = ("a", "b"), ("b", "c")
        body = [helper.make_node(calls(level), [x], [y], domain="local") for x, y in steps]
        opsets = model.opset_import
        model.functions.append(
            helper.make_function("local", f"F{level}", ["a"], ["c"], body, opsets)
        )
    onnx.save(model, path)


def large_protobuf(path):
    onnx.save(one_node("Relu", [1, 4]), path)
    os.truncate(path, 2**31)


def large_weights(path):
    """Five tensors of 4 GiB, all from one sparse file."""
    model = one_node("Sum", [1, 1], *"abcde")
    for name in "abcde":
        tensor = model.graph.initializer.add(name=name, data_type=1, dims=[2**30], data_location=1)
        tensor.external_data.add(key="location", value="data")
    path.write_bytes(model.SerializeToString())
    with path.with_name("data").open("wb") as data:
        data.truncate(2**32)


def large_input(path):
    onnx.save(one_node("Relu", [2, 3, 2**15, 2**15]), path)


def large_constant(path):
    net = Builder()
    total = net.op("ReduceSum", net.op("ConstantOfShape", [2**20, 2**20]))
    onnx.save(net.model(net.op("Add", net.input("x", [1, 4]), total)), path)


def large_activation(path):
    onnx.save(one_node("Resize", [1, 1, 4, 4], "", [1.0, 1, 2**15, 2**15]), path)


MODELS = {
    many_nodes: "65,537 nodes, past the limit of 65,536",
    nested_functions: "1,099,511,627,776 nodes",
    large_protobuf: "limit of 2 GiB",
    large_weights: "21,474,836,480 bytes, past the limit of 16 GiB",
    large_input: r"'x' of shape .* past the limit of 2\^30",
    large_constant: r"ConstantOfShape0.* past the limit of 2\^30",
    large_activation: r"Resize0.* past the limit of 2\^30",
}


@pytest.mark.parametrize(("write", "message"), MODELS.items())
def test_an_onnx_model_past_a_limit_is_refused(write, message, tmp_path):
    write(tmp_path / "model.onnx")
    with pytest.raises(bittrue.Error, match=message):
        bittrue.quantize(tmp_path / "model.onnx", [np.zeros((1, 4), np.float32)])


def test_functions_that_call_themselves_are_refused(tmp_path):
    nested_functions(tmp_path / "model.onnx", lambda level: "F0")
    with pytest.raises(bittrue.Error, match="without end"):
        bittrue.quantize(tmp_path / "model.onnx")


def large_image(path, side=2**14 + 1):
    """A PNG of one pixel, whose header claims more."""
    Image.new("L", (1, 1)).save(path, "PNG")
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


def test_an_image_past_the_limit_is_refused_whatever_pillow_allows(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    large_image(tmp_path / "a.png")
    with pytest.raises(bittrue.Error, match=r"a\.png: its 16385x16385 pixels are past the limit"):
        bittrue.Preprocess(8).pixels(tmp_path / "a.png")
