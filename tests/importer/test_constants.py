import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder


def size(net, x, axis):
    """One size as a list, the way that PyTorch traces it."""
    scalar = net.op("Gather", net.op("Shape", x), axis)
    return (
        net.op("Unsqueeze", scalar, axes=[0])
        if net.opset < 13
        else net.op("Unsqueeze", scalar, [0])
    )


@pytest.mark.parametrize("opset", [9, 18])
@pytest.mark.parametrize("shape", [[1, 2, 3, 4], [5, 2, 3, 4], ["n", 2, "h", "w"], [-1, 2, -1, -1]])
def test_size_computations_die(opset, shape):
    net = Builder(opset=opset)
    x = net.input("x", shape)
    area = net.op("Mul", size(net, x, 2), size(net, x, 3))
    y = net.op("Reshape", x, net.op("Concat", size(net, x, 0), size(net, x, 1), area, axis=0))
    (node,) = imported(net.model(y)).nodes
    assert node.shape == (1, 2, 12 if shape[2] == 3 else -1)


def test_part_of_a_shape():
    net = Builder()
    x = net.input("x", ["n", 2, "h", "w"])
    y = net.op("Reshape", x, net.op("Concat", net.op("Shape", x, end=-2), [-1], axis=0))
    assert imported(net.model(y)).nodes[0].shape == (1, 2, -1)


def test_computed_weights():
    net = Builder()
    tensor = numpy_helper.from_array(net.normal(3, 4).astype(np.float16))
    weights = net.op("Cast", net.op("Constant", value=tensor), to=TensorProto.FLOAT)
    weights = net.op("Transpose", net.op("Identity", net.op("Tanh", weights)))
    bias = net.op("Add", net.op("ConstantOfShape", [3]), net.op("Constant", value_float=2.0))
    model = net.model(net.op("Gemm", net.input("x", [1, 4]), weights, bias))
    assert kinds(imported(model)) == ["Conv"]


def test_a_bias_cast_like_the_input():
    net = Builder()
    x = net.input("x", [1, 4])
    bias = net.op("Expand", net.op("CastLike", 2, x), [3])
    (node,) = imported(net.model(net.op("Gemm", x, net.normal(4, 3), bias))).nodes
    assert node.bias.tolist() == [2, 2, 2]


@pytest.mark.parametrize("opset", [9, 13])
def test_no_ops_vanish_and_do_not_hinder_folding(opset):
    net = Builder(opset=opset)
    y = net.op("Identity", net.conv(net.input("x", [1, 3, 4, 4]), 3, 4))
    y, _ = net.op("Dropout", y, *([0.5, False] if opset >= 12 else []), output=["kept", "mask"])
    y = net.op("Cast", net.op("AveragePool", y, kernel_shape=[1, 1]), to=TensorProto.FLOAT)
    (node,) = imported(net.model(net.op("Identity", net.op("Relu", y), output="y"))).nodes
    assert (node.outputs, node.low) == (("y",), 0)
