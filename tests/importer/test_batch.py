import numpy as np
import pytest

from bittrue.errors import Error
from bittrue.importer.model import FloatModel
from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder, one_node, small_resnet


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


@pytest.mark.parametrize(
    ("operator", "constants", "attributes"),
    [("Softmax", [], {"axis": 0}), ("Reshape", [[1, -1]], {}), ("Flatten", [], {"axis": 0})],
)
def test_mixing_samples_is_refused(operator, constants, attributes):
    net = Builder()
    y = net.op(operator, net.dense(net.input("x", ["n", 4]), 4, 5), *constants, **attributes)
    model = FloatModel(net.model(net.op("Relu", y)))
    with pytest.raises(Error, match=rf"\({operator}0\) mixes the samples"):
        model.check_batch({"x": np.zeros((1, 4), np.float32)})


def test_a_free_batch_that_only_works_at_one():
    net = Builder()
    model = FloatModel(net.model(net.op("Reshape", net.input("x", ["n", 2, 2]), [1, 4])))
    with pytest.raises(Error, match=r"fails on a batch of 2.*Reshape0"):
        model.check_batch({"x": np.ones((1, 2, 2), np.float32)})


def test_inputs_with_different_first_sizes_are_one_sample():
    net = Builder()
    graph = imported(net.model(net.op("Add", net.input("a", [2, 3]), net.input("b", [1, 3]))))
    assert (graph.shapes["a"], graph.shapes["b"]) == ((2, 3), (1, 3))


@pytest.mark.parametrize(
    ("operator", "constants", "attributes", "shape"),
    [
        ("Softmax", [], {"axis": 0}, (3, 4, 5)),
        ("Transpose", [], {}, (5, 4, 3)),
        ("Slice", [[1], [2]], {}, (1, 4, 5)),
        ("Concat", ["x"], {"axis": 0}, (6, 4, 5)),
    ],
)
def test_a_fixed_first_axis_that_is_no_batch(operator, constants, attributes, shape):
    graph = imported(one_node(operator, [3, 4, 5], *constants, **attributes))
    assert graph.shapes == {"x": (3, 4, 5), "y": shape}
    assert graph.outputs[0].shape == shape


def test_a_convolution_on_several_maps_stays_in_float():
    net = Builder()
    maps = net.op("Reshape", net.input("x", [1, 4, 3, 3]), [2, 2, 3, 3])
    assert kinds(imported(net.model(net.conv(maps, 2, 2)))) == ["Reshape", "Foreign"]
