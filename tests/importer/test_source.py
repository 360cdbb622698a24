import pickle
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from bittrue.errors import Error
from bittrue.importer.model import FloatModel
from bittrue.importer.session import FloatReference
from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder, small_resnet

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


@pytest.fixture
def split(tmp_path):
    """The path of a model with its weights in weights.bin."""
    path = tmp_path / "folder" / "model.onnx"
    path.parent.mkdir()
    onnx.save(
        small_resnet(), path, save_as_external_data=True, location="weights.bin", size_threshold=0
    )
    return path


@pytest.mark.parametrize("load", [FloatModel, FloatReference])
@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda path: None, "No such file"),
        (Path.mkdir, "is a folder"),
        (Path.touch, "is empty"),
        (lambda path: path.write_bytes(LFS_POINTER), "git lfs pull"),
        (lambda path: path.write_bytes(pickle.dumps({}, 2)), "torch.onnx.export"),
        (lambda path: path.write_bytes(zipfile.stringFileHeader), "torch.onnx.export"),
        (lambda path: path.write_bytes(bytes(8) + b'{"a":1}'), "safetensors"),
        (lambda path: path.write_text("<html>Not found</html>"), "not an ONNX model|cannot load"),
    ],
)
def test_other_files_are_named(tmp_path, load, create, message):
    path = tmp_path / "model.onnx"
    create(path)
    with pytest.raises(Error, match=message) as caught:
        load(path)
    assert str(path) in str(caught.value)


def test_a_file_cut_off_anywhere(tmp_path):
    net, path = Builder(), tmp_path / "model.onnx"
    whole = net.model(net.dense(net.input("x", [1, 2]), 2, 2)).SerializeToString()
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(Error, match="cut off"):
            FloatModel(path)


def test_a_garbled_name(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(small_resnet().SerializeToString().replace(b"Relu", b"Rel\xff"))
    with pytest.raises(Error, match="not a valid ONNX model"):
        FloatModel(path)


def test_a_source_of_another_type():
    with pytest.raises(Error, match="not dict"):
        FloatModel({})


def test_external_data_by_a_relative_path(split, monkeypatch):
    monkeypatch.chdir(split.parent)
    pairs = zip(
        FloatModel(split.name).graph.nodes, FloatModel(small_resnet()).graph.nodes, strict=True
    )
    for ours, plain in pairs:
        np.testing.assert_array_equal(getattr(ours, "weights", 0), getattr(plain, "weights", 0))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "is missing"),
        (lambda data: data.write_bytes(data.read_bytes()[:-1]), "is cut off"),
        (lambda data: data.write_bytes(LFS_POINTER), "is a Git LFS pointer"),
    ],
)
def test_spoiled_external_data(split, spoil, message):
    spoil(split.with_name("weights.bin"))
    with pytest.raises(Error, match=f"weights.bin {message}"):
        FloatModel(split)


def test_a_proto_without_its_external_data(split):
    with pytest.raises(Error, match="pass the model's path"):
        FloatModel(onnx.load(split, load_external_data=False))


def test_initializers_listed_as_inputs():
    model = small_resnet(opset=9)
    model.ir_version = 3
    for tensor in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    assert [port.name for port in imported(model).inputs] == ["x"]


def test_nodes_out_of_order():
    model = small_resnet()
    model.graph.node.reverse()
    assert kinds(imported(model))[-1] == "Conv"


def test_functions_are_inlined():
    net = Builder()
    model = net.model(net.op("Block", net.input("x", [1, 4]), domain="local"))
    body, opsets = [helper.make_node("Relu", ["a"], ["b"])], [helper.make_opsetid("", 17)]
    model.functions.append(helper.make_function("local", "Block", ["a"], ["b"], body, opsets))
    assert kinds(imported(model)) == ["Affine"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: model.graph.initializer.pop(0), "constant0, which the model never defines"),
        (lambda model: model.graph.initializer[0].dims.append(2), "not a valid ONNX model"),
        (lambda model: model.graph.node[0].input.append("logits"), "not a valid ONNX model"),
        (lambda model: setattr(model.opset_import[0], "version", 6), "opset 6"),
        (lambda model: setattr(model.opset_import[0], "version", 999), "upgrade onnx"),
    ],
)
def test_broken_graphs(spoil, message):
    model = small_resnet()
    spoil(model)
    with pytest.raises(Error, match=message):
        FloatModel(model)
