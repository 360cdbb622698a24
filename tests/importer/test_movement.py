import numpy as np
import pytest

from bittrue.errors import Error
from bittrue.graph.indexing import Picks
from bittrue.importer.model import FloatModel
from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder, detection_head, one_node

MAP = [1, 8, "h", "w"]


@pytest.mark.parametrize(
    "model",
    [
        one_node("Slice", MAP, opset=9, starts=[1, -5], ends=[2**63 - 1, -1], axes=[2, 3]),
        one_node("Slice", MAP, [-1, 1], [-(2**63), 2**31 - 1], [-1, 2], [-2, 2]),
        one_node("Slice", MAP, [-20], [-30], [1], [-1]),
        one_node("Pad", MAP, opset=9, pads=[0, 1, 2, 0, 0, 0, 1, 3], value=1.5),
        one_node("Pad", MAP, [2, -1], "", [-1], opset=18, mode="edge"),
        one_node("Pad", MAP, [0, 0, 2, 1, 0, 0, 1, 3], opset=19, mode="wrap"),
        one_node("ReduceSum", [1, 2, 3, "h", "w"], [1], keepdims=0),
        one_node("ReduceMean", MAP, axes=[1]),
        one_node("Gather", MAP, -1, axis=1),
        one_node("Gather", MAP, [[0, 3], [-2, 1]], axis=2),
        one_node("Concat", [1, 2, 3], np.ones((1, 4, 3)), "x", axis=-2),
        one_node("DepthToSpace", MAP, blocksize=2),
        one_node("DepthToSpace", MAP, blocksize=2, mode="CRD"),
        one_node("SpaceToDepth", MAP, blocksize=3),
        one_node("Upsample", MAP, opset=7, scales=[1.0, 1, 2, 3]),
        one_node("Upsample", MAP, [1.0, 1, 2, 1.5], opset=9, mode="linear"),
        one_node("Resize", MAP, [1.0, 1, 0.4, 2.5], opset=10),
        one_node("Resize", [1, 1, 10, 10], "", [1.0, 1, 0.7, 1 / 3], mode="linear"),
        one_node("Resize", MAP, np.ones(0), np.ones(0), [1, 8, 5, 17], opset=11, mode="linear"),
        one_node("Resize", [1, "h", "w", 3], "", [1.0, 2, 2, 1]),
        one_node("Resize", [1, 3, "w"], "", [2.0], axes=[-1], opset=18, mode="linear"),
        detection_head(),
        detection_head(batch="n"),
    ],
    ids=lambda model: model.graph.node[0].op_type,
)
def test_integer_forms(model):
    assert "Foreign" not in kinds(imported(model, free_size=12))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(
    "coordinates",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
def test_resize_coordinates(mode, coordinates):
    options = {"mode": mode, "coordinate_transformation_mode": coordinates}
    model = one_node("Resize", [1, 2, 9, 7], "", [1.0, 1, 0.5, 1.75], opset=19, **options)
    assert kinds(imported(model)) == ["Select" if mode == "nearest" else "Interpolate"]


@pytest.mark.parametrize("opset", [11, 13])
def test_split_computes_only_what_is_used(opset):
    net, sizes = Builder(opset=opset), [1, 3, 4]
    inputs, attributes = ([sizes], {}) if opset >= 13 else ([], {"split": sizes})
    net.op("Split", net.input("x", MAP), *inputs, axis=1, output=["a", "b", "c"], **attributes)
    assert [node.outputs for node in imported(net.model("b", "c")).nodes] == [("b",), ("c",)]


def test_an_index_outside_the_axis_is_named():
    with pytest.raises(Error, match=r"Gather0.*size 8"):
        FloatModel(one_node("Gather", MAP, [8], axis=1))


@pytest.mark.parametrize("shape", [[1, 6, 4, 5], ["n", 6, "h", "w"]])
@pytest.mark.parametrize("flat", [False, True])
def test_channel_shuffle(shape, flat):
    net = Builder()
    x = net.input("x", shape)
    sizes = net.op("Shape", x, start=2)
    y = net.op("Reshape", x, net.op("Concat", [0, 2, 3], [-1] if flat else sizes, axis=0))
    y = net.op("Transpose", y, perm=[0, 2, 1, 3, 4][: 5 - flat])
    y = net.op("Reshape", y, net.op("Concat", [0, 6 if flat else -1], sizes, axis=0))
    (node,) = imported(net.model(y)).nodes
    assert node.rules[1] == Picks((0, 3, 1, 4, 2, 5))
    assert node.merged == ("Reshape0", "Transpose0")
