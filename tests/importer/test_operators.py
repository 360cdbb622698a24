import math

import numpy as np
import onnx
import pytest

from bittrue.errors import Error
from bittrue.importer.model import FloatModel
from tests.importer.interpreter import imported, interpret, kinds
from tests.onnx_models import Builder, one_node, small_resnet


@pytest.mark.parametrize("opset", range(7, onnx.defs.onnx_opset_version() + 1))
def test_resnet_in_every_opset(opset):
    graph = imported(small_resnet(opset=opset), expected=small_resnet())
    assert kinds(graph) == [
        *("Conv", "MaxPool", "Conv", "Conv", "Affine", "Conv", "Conv", "Conv", "Affine"),
        *("AveragePool", "Reshape", "Conv"),
    ]


@pytest.mark.parametrize("sizes", [(9, 8), ("h", "w")])
@pytest.mark.parametrize(
    "options",
    [
        {"pads": [0, 1, 2, 3], "strides": [2, 1]},
        {"dilations": [2, 3], "kernel": (2, 3)},
        {"auto_pad": "VALID"},
        {"auto_pad": "SAME_UPPER", "strides": [2, 2], "kernel": (4, 3)},
        {"auto_pad": "SAME_LOWER", "strides": [2, 2], "kernel": (4, 3)},
    ],
)
def test_convolution(sizes, options):
    net = Builder()
    assert kinds(
        imported(net.model(net.conv(net.input("x", [1, 3, *sizes]), 3, 4, **options)))
    ) == ["Conv"]


@pytest.mark.parametrize(("groups", "outputs"), [(2, 6), (4, 4), (4, 8)])
def test_groups(groups, outputs):
    weights = Builder().normal(outputs, 4 // groups, 3, 2)
    (node,) = imported(one_node("Conv", [1, 4, 5, 5], weights, group=groups)).nodes
    assert node.groups == groups


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((5, 4), {}),
        (("h", "w"), {"strides": [2, 3], "pads": [1, 0, 3, 2], "output_padding": [1, 2]}),
        (("h", "w"), {"pads": [3, 0, 0, 3]}),
        ((5, 4), {"strides": [2, 2], "dilations": [2, 3]}),
        ((5, 4), {"strides": [2, 2], "output_shape": [10, 7]}),
        ((5, 4), {"strides": [2, 2], "output_shape": [10, 7], "auto_pad": "SAME_UPPER"}),
        (("h", "w"), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((5, 4), {"strides": [2, 1], "auto_pad": "SAME_LOWER"}),
        ((5, 4), {"strides": [4, 4], "auto_pad": "SAME_LOWER"}),
        ((6,), {"strides": [3], "pads": [1, 2]}),
    ],
)
def test_transposed_convolution(groups, sizes, options):
    weights = Builder().normal(4, 3, *(3, 2)[: len(sizes)])
    bias = np.arange(3.0 * groups)
    model = one_node("ConvTranspose", [1, 4, *sizes], weights, bias, group=groups, **options)
    (node,) = imported(model).nodes
    assert node.weights.shape[:2] == (3 * groups, 4 // groups)


@pytest.mark.parametrize("operator", ["Add", "Sub", "Mul"])
@pytest.mark.parametrize("other", [[1, 3, 1, 1], [1, 1, "w"], [1]])
def test_activations_broadcast(operator, other):
    net = Builder()
    y = net.op(operator, net.input("a", other), net.input("b", [1, 3, "h", "w"]))
    last = "Multiply" if operator == "Mul" else "Affine"
    assert kinds(imported(net.model(y))) == ["Reshape"] * (len(other) < 4) + [last]


@pytest.mark.parametrize("operator", ["Add", "Sub", "Mul", "Div"])
@pytest.mark.parametrize("shape", [(3, 1, 4), (5, 1), (1, 2, 1, 1, 1)])
def test_a_constant_that_is_no_channel_vector(operator, shape):
    constant = np.random.default_rng(0).uniform(1, 2, shape)
    assert "Constant" in kinds(imported(one_node(operator, [1, 3, 1, 4], constant)))


@pytest.mark.parametrize(
    ("operator", "pool"), [("ReduceMean", "AveragePool"), ("ReduceMax", "MaxPool")]
)
@pytest.mark.parametrize("keep", [0, 1])
@pytest.mark.parametrize(
    ("shape", "axes"), [([1, 3, "h", 5], [3]), ([1, 3, 4, 5], [-2]), ([1, "h", "w", 3], [1, 2])]
)
def test_reduction_over_one_axis_or_with_channels_last(operator, pool, keep, shape, axes):
    found = kinds(imported(one_node(operator, shape, axes=axes, keepdims=keep)))
    assert set(found) - {"Reshape", "Transpose"} == {pool}


def test_one_dimensional_convolution_without_bias():
    graph = imported(one_node("Conv", [1, 2, 9], np.ones((3, 2, 4)), strides=[2]))
    assert graph.nodes[0].window.kernel == (4,)


def test_dilated_same_padding_follows_the_specification():
    weights, options = np.arange(9.0).reshape(1, 1, 3, 3), {"dilations": [2, 2], "strides": [2, 1]}
    same = one_node("Conv", [1, 1, 8, 8], weights, auto_pad="SAME_LOWER", **options)
    explicit = one_node("Conv", [1, 1, 8, 8], weights, pads=[2, 2, 1, 2], **options)
    assert imported(same, expected=explicit).nodes[0].window.pads == ((2, 1), (2, 2))


@pytest.mark.parametrize(
    ("operator", "x", "options", "expected"),
    [
        ("Conv", np.ones((4, 4)), {"auto_pad": "SAME_UPPER"}, [[9, 6], [6, 4]]),
        ("Conv", np.ones((4, 4)), {"auto_pad": "SAME_LOWER"}, [[4, 6], [6, 9]]),
        (
            "MaxPool",
            np.arange(1, 6),
            {"kernel_shape": [2], "strides": [2], "pads": [1, 1]},
            [1, 3, 5],
        ),
        (
            "AveragePool",
            np.ones(9),
            {"kernel_shape": [7], "strides": [3], "pads": [3, 3], "count_include_pad": 1},
            [4 / 7, 1, 6 / 7, 1 / 2],
        ),
    ],
)
def test_known_windows(operator, x, options, expected):
    x = x.astype(np.float32)[None, None]
    if operator == "Conv":
        model = one_node(operator, x.shape, np.ones((1, 1, 3, 3)), strides=[2, 2], **options)
    else:
        model = one_node(operator, x.shape, ceil_mode=1, **options)
    graph = imported(model)
    np.testing.assert_allclose(interpret(graph, {"x": x})["y"][0, 0], expected, rtol=1e-6)
    assert graph.outputs[0].shape == graph.shapes["y"]


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"strides": [2, 3], "pads": [1, 0, 2, 1]},
        {"strides": [2, 2], "ceil_mode": 1},
        {"dilations": [2, 2]},
        {"strides": [2, 2], "auto_pad": "SAME_LOWER"},
    ],
)
def test_pools(operator, options):
    model = one_node(operator, [1, 2, 8, 9], opset=19, kernel_shape=[3, 2], **options)
    assert kinds(imported(model)) == [operator]


@pytest.mark.parametrize("keep", [0, 1])
@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(("shape", "axes"), [([1, 4, "h", "w"], [-1, 2]), ([1, 4, 5], [2])])
def test_spatial_mean(keep, opset, shape, axes):
    inputs, attributes = ([axes], {}) if opset >= 18 else ([], {"axes": axes})
    model = one_node("ReduceMean", shape, *inputs, opset=opset, keepdims=keep, **attributes)
    assert kinds(imported(model)) == ["AveragePool", "Reshape"][: 2 - keep]


@pytest.mark.parametrize("bias", [(), [2.0], [[[1.0, 2, 3]]], [[1.0, 2, 3]]])
@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm(bias, transposed):
    weights = np.arange(12.0).reshape((3, 4) if transposed else (4, 3))
    model = one_node("Gemm", [1, 4], weights, *bias, alpha=0.5, beta=-2.0, transB=transposed)
    assert imported(model).nodes[0].window.rank == 0


@pytest.mark.parametrize(
    ("opset", "axis", "shape", "count"),
    [
        (11, None, [1, 5, 1, 1], 1),
        (11, 1, [1, 1, 5], 1),
        (11, 1, [1, 2, 3, 4], 3),
        (11, -2, [1, 2, "h", 4], 3),
        (13, None, [1, 2, 3, 4], 1),
        (13, 1, [1, 2, 3, 4], 1),
    ],
)
def test_softmax(opset, axis, shape, count):
    assert len(imported(one_node("Softmax", shape, opset=opset, axis=axis)).nodes) == count


@pytest.mark.parametrize(
    ("opset", "inputs", "attributes", "bounds"),
    [
        (9, [], {"min": -0.5}, (-0.5, math.inf)),
        (9, [], {"min": float(np.finfo(np.float32).min), "max": 1.0}, (-math.inf, 1)),
        (11, ["", 0.5], {}, (-math.inf, 0.5)),
        (13, [0.0, math.inf], {}, (0, math.inf)),
        (13, [1.0, -1.0], {}, (-1, -1)),
    ],
)
def test_clip(opset, inputs, attributes, bounds):
    (node,) = imported(one_node("Clip", [1, 20], *inputs, opset=opset, **attributes)).nodes
    assert (node.low, node.high) == bounds


@pytest.mark.parametrize(
    ("shape", "axis"), [((), None), ((1, 1), None), ((3, 1, 1), 1), ((1, 3, 1, 1), 1), ((5,), 3)]
)
def test_constant_added_from_the_left(shape, axis):
    net = Builder()
    model = net.model(net.op("Add", net.normal(*shape), net.input("x", [1, 3, 4, 5])))
    assert imported(model).nodes[0].axis == axis


def test_tensor_added_to_itself():
    assert imported(one_node("Add", [1, 3], "x")).nodes[0].inputs == ("x",)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (one_node("Flatten", [1, 2, "h", "w"]), (1, -1)),
        (one_node("Reshape", [1, 2, 3, 4], [0, 0, -1]), (1, 2, 12)),
        (one_node("Squeeze", [1, 2, 1, 1], opset=11, axes=[2, 3]), (1, 2)),
        (one_node("Unsqueeze", [1, 2, "w"], [2]), (1, 2, 1, -1)),
        (one_node("Unsqueeze", [1, "h", "w"], [1]), (1, 1, -1, -1)),
    ],
)
def test_reshapes(model, target):
    assert imported(model).nodes[0].shape == target


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (one_node("Conv", [1, 1, 2, 2, 2], np.ones((1, 1, 1, 1, 1))), "not a 1-D or 2-D map"),
        (one_node("MatMul", [1, 2, 2], "x"), "not a constant"),
        (one_node("Gemm", [1, 2], np.ones((1, 3)), transA=1), "transposes"),
        (one_node("PRelu", [1, 2, 3], np.ones((2, 3))), "several axes"),
        (one_node("ReduceMax", [1, 2, 3, 4], axes=[1]), "other axes"),
        (one_node("ReduceMax", [1, 2, "h", "w"], axes=[2]), "that axis is free"),
        (one_node("Resize", [1, 1, 4, 4], "", [1.0, 1, 2, 2], mode="cubic"), "cubic"),
        (one_node("Flatten", [1, "h", "w", "d"], axis=2), "several free sizes"),
        (one_node("Exp", [1, 4]), "too steep"),
    ],
)
def test_a_form_that_stays_in_float_gives_its_reason(model, reason):
    node, (segment,) = model.graph.node[0], imported(model).nodes
    assert segment.operators[0].startswith(f"{node.op_type} ({node.name}): ")
    assert reason in segment.operators[0]


def test_training_mode_is_refused():
    net = Builder()
    net.batch_norm(net.input("x", [1, 2, 3]), 2, training_mode=1, output=["y", "mean", "variance"])
    with pytest.raises(Error, match=r"eval\(\)"):
        FloatModel(net.model("y"))


@pytest.mark.parametrize(
    "model",
    [
        one_node("Conv", [1, 2, 4, 4], np.ones((1, 3, 1, 1))),
        one_node("Conv", [1, 1, 2, 2], np.ones((1, 1, 5, 5))),
        one_node("Conv", [1, 1, 4, 4], np.ones((1, 1, 1, 1)), strides=[0, 0]),
        one_node("Conv", [1, 1, 4, 4], np.ones((1, 1, 1, 1)), auto_pad="FULL"),
        one_node("Conv", [1, 1, 4, 4]),
        one_node("Gemm", [1, 4], np.ones((5, 3))),
        one_node("MaxPool", [1, 1, 4, 4]),
        one_node("MaxPool", [1, 1, 4], kernel_shape=2),
        one_node("Reshape", [1, 4], [1, 5]),
        one_node("Softmax", [1, 4], opset=9, axis=3),
        one_node("BatchNormalization", [1, 2, 4], *-np.ones((4, 2))),
        one_node("BatchNormalization", [1, 2, 4], *np.ones((4, 3)), opset=9),
        one_node("Imaginary", [1, 4]),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_invalid_nodes_are_named(model):
    with pytest.raises(Error, match=rf"\({model.graph.node[0].name}\) is not valid"):
        FloatModel(model)
