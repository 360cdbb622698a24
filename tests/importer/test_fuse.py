import numpy as np
import pytest

from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder


@pytest.fixture
def net():
    net = Builder()
    net.input("x", [1, 3, 4, 4])
    return net


def test_a_chain_folds_into_its_convolution(net):
    y = net.batch_norm(net.op("Add", net.conv("x", 3, 4), net.normal(4, 1, 1)), 4)
    (node,) = imported(net.model(net.op("Clip", net.op("Relu", y), -1.0, 0.5, output="y"))).nodes
    assert (node.name, node.outputs, node.low, node.high) == ("Conv0", ("y",), 0, 0.5)
    assert node.merged == ("Add0", "BatchNormalization0", "Relu0", "Clip0")


def test_clamps_that_do_not_overlap(net):
    (node,) = imported(net.model(net.op("Clip", net.op("Relu", "x"), -2.0, -1.0))).nodes
    assert (node.low, node.high) == (-1, -1)


def test_a_scale_does_not_cross_a_clamp(net):
    y = net.batch_norm(net.op("Relu", net.conv("x", 3, 4)), 4)
    assert kinds(imported(net.model(net.op("Relu", y)))) == ["Conv", "Affine"]


def test_an_offset_along_another_axis_stays(net):
    y = net.op("Add", net.conv("x", 3, 4), net.normal(4))
    assert kinds(imported(net.model(y))) == ["Conv", "Affine"]


def test_a_dense_layer_has_its_channels_last(net):
    y = net.op("Add", net.op("MatMul", "x", net.normal(4, 3)), net.normal(3))
    graph = imported(net.model(net.batch_norm(y, 3)))
    assert [node.merged for node in graph.nodes] == [("Add0",), ()]


def test_a_tensor_with_another_reader_stays(net):
    y = net.conv("x", 3, 4)
    graph = imported(net.model(net.op("Relu", y), net.conv(y, 4, 4)))
    assert kinds(graph) == ["Conv", "Affine", "Conv"]


def test_scales_fold_into_a_sum(net):
    y = net.batch_norm(net.op("Sub", net.conv("x", 3, 3), "x"), 3)
    assert kinds(imported(net.model(net.op("HardSigmoid", y)))) == ["Conv", "Affine"]


@pytest.mark.parametrize(
    ("pads", "fill", "mode", "folds"),
    [
        ([0, 0, 1, 0, 0, 0, 2, 1], 0.0, "constant", True),
        ([0, 0, 1, 0, 0, 0, 2, 1], 1.0, "constant", False),
        ([0, 0, 1, 0, 0, 0, 2, 1], 0.0, "reflect", False),
        ([0, 0, -1, 0, 0, 0, 2, 1], 0.0, "constant", False),
        ([0, 1, 0, 0, 0, -1, 0, 0], 0.0, "constant", False),
    ],
)
def test_only_zeros_around_the_map_fold_into_a_convolution(net, pads, fill, mode, folds):
    y = net.op("Relu", net.conv(net.op("Pad", "x", pads, fill, mode=mode), 3, 4))
    assert kinds(imported(net.model(y))) == ["Select", "Conv"][folds:]


def test_an_output_stays(net):
    y = net.conv("x", 3, 4)
    assert kinds(imported(net.model(y, net.op("Relu", y)))) == ["Conv", "Affine"]


def test_shared_weights_and_bias_under_two_normalizations(net):
    weights, bias = net.constant(net.normal(4, 3, 1, 1)), net.constant(net.normal(4))
    outputs = [net.batch_norm(net.op("Conv", "x", weights, bias), 4) for _ in range(2)]
    first, second = imported(net.model(*outputs)).nodes
    assert not np.allclose(first.weights, second.weights)


def test_unscaled_weights_are_not_copied(net):
    weights = net.constant(net.normal(4, 5))
    outputs = [net.op("Add", net.op("MatMul", "x", weights), 1.0) for _ in range(2)]
    first, second = imported(net.model(*outputs)).nodes
    assert np.shares_memory(first.weights, second.weights)
