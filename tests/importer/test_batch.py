import numpy as np
import pytest

from bittrue.errors import Error
from bittrue.importer.model import FloatModel
from tests.importer.interpreter import imported
from tests.onnx_models import Builder, small_resnet


@pytest.mark.parametrize("shape", [(3, 3, 16, 16), ("n", 3, 16, 16), (None, 3, "h", "w")])
def test_ports_keep_the_declared_batch(shape):
    graph = imported(small_resnet(shape))
    assert graph.inputs[0].shape == shape
    assert graph.outputs[0].shape[0] != 1
    assert graph.shapes["logits"] == (1, 10)


@pytest.mark.parametrize("target", [[4, 8], [4, -1], [-1, 8], [0, 8]])
def test_a_fixed_batch_in_a_reshape(target):
    net = Builder()
    model = net.model(net.op("Reshape", net.input("x", [4, 4, 2]), target))
    assert imported(model).nodes[0].shape == (1, 8)


@pytest.mark.parametrize("batch", [3, "n"])
@pytest.mark.parametrize(
    ("operator", "constants", "attributes"),
    [("Softmax", [], {"axis": 0}), ("Reshape", [[1, -1]], {}), ("Flatten", [], {"axis": 0})],
)
def test_mixing_samples_is_refused(batch, operator, constants, attributes):
    net = Builder()
    y = net.op(operator, net.dense(net.input("x", [batch, 4]), 4, 5), *constants, **attributes)
    model = FloatModel(net.model(net.op("Relu", y)))
    with pytest.raises(Error, match=rf"\({operator}0\) mixes the samples"):
        model.check_batch({"x": np.zeros((1, 4), np.float32)})


def test_a_free_batch_that_only_works_at_one():
    net = Builder()
    model = FloatModel(net.model(net.op("Reshape", net.input("x", ["n", 2, 2]), [1, 4])))
    with pytest.raises(Error, match=r"fails on a batch of 2.*Reshape0"):
        model.check_batch({"x": np.ones((1, 2, 2), np.float32)})


def test_inputs_must_agree_on_the_batch():
    net = Builder()
    model = net.model(net.op("Add", net.input("a", [2, 3]), net.input("b", [1, 3])))
    with pytest.raises(Error, match="first axis"):
        FloatModel(model)
