import numpy as np
import pytest
from onnx import TensorProto

from bittrue.importer.free_size import FreeSize, calculate
from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder

OPERATIONS = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.floor_divide}


@pytest.fixture
def net():
    net = Builder()
    net.input("x", ["n", 3, "h", "w"])
    return net


def resized(net, x, sizes, mode="linear"):
    target = net.op("Concat", net.op("Shape", x, end=2), sizes, axis=0)
    return net.op("Resize", x, "", "", target, mode=mode)


def test_free_sizes_calculate_as_numbers_do():
    random, roots = np.random.default_rng(0), np.arange(1000, 1100)
    for _ in range(200):
        size, expected = FreeSize(0), roots
        for name in random.choice(list(OPERATIONS), 6):
            operand = int(random.integers(1, 5))
            if (size := calculate(name, size, operand)) is None:
                break
            expected = OPERATIONS[name](expected, operand)
            found = size.times * ((roots + size.offset) // size.divisor) + size.plus
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("keep", [[], ["Conv0", "Relu0", "Conv1"]])
def test_a_pyramid_resizes_to_an_earlier_tensor(net, mode, keep):
    fine = net.conv("x", 3, 4, strides=[2, 2])
    coarse = net.conv(net.op("Relu", fine), 4, 4, strides=[2, 2])
    y = resized(net, coarse, net.op("Shape", fine, start=2), mode)
    graph = imported(net.model(net.conv(y, 4, 2)), keep)
    assert kinds(graph).count("Foreign") == bool(keep)
    assert graph.nodes[-2].like in graph.shapes


def test_a_size_that_is_calculated_from_the_input(net):
    fine = net.conv("x", 3, 4, strides=[2, 2])
    half = net.op("Div", net.op("Sub", net.op("Shape", "x", start=2), 1), 2)
    y = resized(net, net.op("GlobalAveragePool", net.conv(fine, 4, 4)), net.op("Add", half, 1))
    assert imported(net.model(y)).nodes[-1].like == fine


def test_a_multiple_of_its_own_size_through_int32(net):
    sizes = net.op("Cast", net.op("Shape", "x", start=2), to=TensorProto.INT32)
    sizes = net.op("Cast", net.op("Mul", sizes, np.int32([2, 3])), to=TensorProto.INT64)
    (node,) = imported(net.model(resized(net, "x", sizes))).nodes
    assert [rule.scale for rule in node.rules] == [2, 3]


def test_swapped_sizes_are_not_taken_for_the_same(net):
    swapped = net.op("Gather", net.op("Shape", "x"), [0, 1, 3, 2])
    for y in net.op("Reshape", "x", swapped), net.op("Resize", "x", "", "", swapped):
        assert kinds(imported(net.model(net.conv(y, 3, 2)))) == ["Foreign", "Conv"]


def test_scales_calculated_in_float_stay_inside_their_segment(net):
    small = net.conv("x", 3, 3, strides=[2, 2])
    sizes = (net.op("Cast", net.op("Shape", each), to=TensorProto.FLOAT) for each in ("x", small))
    y = net.op("Resize", small, "", net.op("Div", *sizes))
    graph = imported(net.model(net.conv(y, 3, 2)), free_size=12)
    assert kinds(graph) == ["Conv", "Foreign", "Conv"]
