import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from onnx import TensorProto, helper

from bittrue.errors import Error
from bittrue.importer.model import FloatModel
from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder, small_resnet


@pytest.mark.parametrize("shape", [[1, 3, 4, 4], [1, 3, "h", "w"]])
def test_several_inputs_and_outputs_keep_their_names(shape):
    net = Builder()
    a, b, _ = (net.input(name, shape) for name in ("a", "b", "unused"))
    total = net.op("Add", a, b, output="total")
    twin, copy = net.op("Identity", total, output="twin"), net.op("Identity", a, output="copy")
    graph = imported(net.model(net.conv(total, 3, 2, output="y"), twin, total, copy))
    assert [port.name for port in graph.inputs] == ["a", "b", "unused"]
    assert len(graph.nodes) == 4


def test_the_runner_returns_only_what_is_asked():
    model, x = FloatModel(small_resnet()), np.ones((1, 3, 16, 16), np.float32)
    assert model.runner(["x"])({"x": x})["x"] is x
    assert list(model.runner(["Relu0_out"])({"x": x})) == ["Relu0_out"]
    with pytest.raises(Error, match="x"):
        model.runner(["logits"])({"x": x[:, :2]})


def test_nodes_get_unique_names():
    net = Builder()
    x = net.input("x", [1, 4])
    for name in "", "fc", "fc", "fc_1", "":
        x = net.dense(x, 4, 4, name=name)
    model = FloatModel(net.model(x))
    assert model.node_names == tuple(node.name for node in model.graph.nodes)
    assert model.node_names[1:4] == ("fc", "fc_2", "fc_1")
    assert len(set(model.node_names) - {""}) == 5


def test_metadata_survives():
    model = small_resnet()
    model.model_version, model.doc_string = 7, "A test"
    helper.set_model_props(model, {"names": "cat"})
    graph = FloatModel(model).graph
    assert graph.metadata == {"names": "cat"}
    assert graph.description.items() >= {"version": "7", "description": "A test"}.items()


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_float_types(dtype):
    graph = imported(small_resnet(dtype=dtype), expected=small_resnet(), tolerance=2e-2)
    assert graph.nodes[0].weights.dtype == np.float32


def test_float16_between_casts():
    net = Builder(dtype=np.float16)
    x = net.op("Cast", net.input("x", [1, 4], np.float32), to=TensorProto.FLOAT16)
    model = net.model(net.op("Cast", net.dense(x, 4, 3), to=TensorProto.FLOAT))
    assert kinds(imported(model, tolerance=1e-2)) == ["Conv"]


@pytest.mark.parametrize("keep", [[], ["*"]])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300])
def test_weights_must_be_finite(bad, keep):
    net = Builder(dtype=np.float64)
    model = net.model(net.op("MatMul", net.input("x", [1, 2]), [[1.0], [bad]]))
    with pytest.raises(Error, match=r"constant0 of MatMul \(MatMul0\) holds NaN or infinity"):
        FloatModel(model, keep)


@pytest.mark.parametrize(
    ("shape", "dtype", "operator", "message"),
    [
        ([1, 4], np.uint8, "Identity", "input x has the type .*UINT8"),
        (None, np.float32, "Relu", "input x declares no axes"),
        ([1, 4], np.float32, "SplitToSequence", "output y has the type .*Sequence"),
        ([1, 1], np.float32, "Squeeze", "output y has no axes"),
        ([1, 4], np.float32, "Shape", "output y is a constant"),
    ],
)
def test_unusable_ports(shape, dtype, operator, message):
    net = Builder()
    with pytest.raises(Error, match=message):
        FloatModel(net.model(net.op(operator, net.input("x", shape, dtype), output="y")))


@pytest.mark.parametrize(("module", "absent"), [("nodes", "onnxruntime"), ("session", "onnx_ir")])
def test_light_modules_stay_light(module, absent):
    code = f"import sys, bittrue.importer.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"onnx", absent} & set(loaded)


@pytest.mark.parametrize("batch", [1, "n"])
def test_the_weights_go_with_the_model_before_any_collection(batch):
    net = Builder()
    model = FloatModel(net.model(net.conv(net.input("x", [batch, 3, 4, 4]), 3, 2)))
    owner = model.graph.nodes[0].weights
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    weights = weakref.ref(owner)
    gc.disable()
    try:
        del model, owner
        assert weights() is None
    finally:
        gc.enable()
