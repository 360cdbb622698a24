"""Wherever an ONNX model keeps a tensor, its data must lie in the model's own folder."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import bittrue
from bittrue import graph as g
from bittrue.importer.model import FloatModel
from bittrue.importer.session import FloatReference
from bittrue.model.engine import Engine
from tests.onnx_models import one_node

VALUES = np.float32([1, 2, 3, 4])


def external(*locations):
    tensor = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[4])
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for location in locations:
        tensor.external_data.add(key="location", value=location)
    return tensor


def constant(tensor):
    return helper.make_node("Constant", [], ["w"], value=tensor)


def branches(nodes, initializers=()):
    result = [helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, [4])]
    nodes = [*nodes, helper.make_node("Identity", ["w"], ["inner"])]
    body = helper.make_graph(nodes, "body", [], result, initializers)
    return [
        helper.make_node("Constant", [], ["flag"], value=numpy_helper.from_array(np.array(True))),
        helper.make_node("If", ["flag"], ["term"], then_branch=body, else_branch=body),
    ]


def adding(tensor, place):
    """A model of `x + tensor`."""
    model, nodes = one_node("Add", [1, 4], "term"), [helper.make_node("Identity", ["w"], ["term"])]
    sparse = helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.arange(4)), [4])
    match place:
        case "initializer":
            model.graph.initializer.append(tensor)
        case "attribute":
            nodes.insert(0, constant(tensor))
        case "nested initializer":
            nodes = branches([], [tensor])
        case "nested attribute":
            nodes = branches([constant(tensor)])
        case "function":
            body = helper.make_function(
                "local", "F", [], ["w"], [constant(tensor)], model.opset_import
            )
            model.functions.append(body)
            model.opset_import.add(domain="local", version=1)
            nodes = [helper.make_node("F", [], ["term"], domain="local")]
        case "sparse initializer":
            model.graph.sparse_initializer.append(sparse)
        case "sparse attribute":
            nodes.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
        case "list attribute":
            nodes.insert(0, helper.make_node("Other", [], ["w"], domain="local", values=[tensor]))
    for node in reversed(nodes):
        model.graph.node.insert(0, node)
    return model


PLAIN = ["initializer", "attribute", "nested initializer", "nested attribute", "function"]


@pytest.fixture
def path(tmp_path):
    """A folder for the model, with the same data inside it and outside, and links to both."""
    folder = tmp_path / "model"
    for each in folder / "data", tmp_path / "model2":
        each.mkdir(parents=True)
        VALUES.tofile(each / "w.bin")
    (folder / "inside.bin").symlink_to("data/w.bin")
    (folder / "outside.bin").symlink_to("../model2/w.bin")
    (folder / "door").symlink_to("../model2")
    (folder / "loop").symlink_to("loop")
    return folder / "model.onnx"


@pytest.mark.parametrize("load", [FloatModel, FloatReference])
@pytest.mark.parametrize(
    "place", [*PLAIN, "sparse initializer", "sparse attribute", "list attribute"]
)
def test_data_outside_the_folder_is_refused(path, place, load):
    absolute = str(path.parents[1] / "model2" / "w.bin")
    for locations in (
        ["../model2/w.bin"], ["data/../../model2/w.bin"], [absolute], ["outside.bin"],
        ["door/w.bin"], ["data/w.bin", absolute], [absolute, "data/w.bin"],
    ):  # fmt: skip
        path.write_bytes(adding(external(*locations), place).SerializeToString())
        with pytest.raises(bittrue.Error, match="lies outside its folder"):
            load(path)


@pytest.mark.parametrize("place", PLAIN)
@pytest.mark.parametrize("location", ["data/w.bin", "inside.bin"])
def test_data_inside_the_folder_is_read(path, place, location):
    path.write_bytes(adding(external(location), place).SerializeToString())
    outputs = FloatModel(path).runner(["y"])({"x": np.zeros((1, 4), np.float32)})
    assert outputs["y"].tolist() == [VALUES.tolist()]


@pytest.mark.parametrize("locations", [["loop"], ["a\0b"], ["a" * 5000], ["data"], [""], []])
def test_a_location_that_is_no_file_is_refused(path, locations):
    path.write_bytes(adding(external(*locations), "initializer").SerializeToString())
    with pytest.raises(bittrue.Error, match="external data"):
        FloatModel(path)


def test_a_stored_float_segment_reads_no_file(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    content = adding(external("data/w.bin"), "initializer").SerializeToString()
    segment = g.FloatSegment(
        name="add",
        inputs=(g.Tensor("x", (1, 4)),),
        outputs=(g.Tensor("y", (1, 4)),),
        onnx=np.frombuffer(content, np.uint8),
        operators=("Add",),
    )
    with pytest.raises(bittrue.Error, match=r"external data file data/w\.bin"):
        Engine.choose("reference").load_segment(segment)
