"""Outputs that join boxes in pixels with scores in 0..1."""

from itertools import product

import numpy as np
import pytest

import bittrue
from bittrue.graph import Linear
from tests.onnx_models import Builder, random_feeds
from tests.quantized import in_float, quantized
from tests.quantizer.blocks import conv, silu, then

BINS, CLASSES, SIDE = 16, 3, 64


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize(
    ("ending", "anchors"), [*product([None, "Transpose", "Unsqueeze"], [50, "n"]), ("Flatten", 50)]
)
def test_boxes_and_scores_both_survive_their_concat(anchors, axis, ending):
    net, random = Builder(), np.random.default_rng(0)
    parts = {
        "boxes": random.uniform(0, 640, (9, 4, 50)),
        "scores": random.uniform(0, 1, (9, 3, 50)),
    }
    parts["scores"][:, 0, 0] = 0.9
    for name, values in parts.items():
        parts[name] = np.float32(values.swapaxes(1, axis))
        net.input(
            name, [1, values.shape[1], anchors] if axis == 1 else [1, anchors, values.shape[1]]
        )
    y = net.op("Concat", *parts, axis=axis)
    endings = {
        "Transpose": lambda: net.op("Transpose", y, perm=[0, 2, 1]),
        "Unsqueeze": lambda: net.op("Unsqueeze", y, [1]),
        "Flatten": lambda: net.op("Flatten", y),
    }
    model = net.model(endings[ending]() if ending else y)
    feeds = {name: values[:1] for name, values in parts.items()}
    (result,) = bittrue.quantize(model, parts, integer_only=True).run(None, feeds)
    (exact,) = in_float(model, feeds)
    assert (np.abs(result - exact) <= np.where(exact <= 1, 0.01, 0.5)).all()


def yolo_head():
    """Two scales, whose boxes are expectations over bins of distance, as in YOLOv8."""
    net, levels, anchors, strides = Builder(), [], [], []
    x = then(conv(inputs=3, strides=[4, 4]), silu)(net, net.input("x", [1, 3, SIDE, SIDE]))
    for stride in 8, 16:
        x = then(conv(strides=[2, 2]), silu)(net, x)
        branches = [
            then(conv(), silu, conv((1, 1), outputs=n))(net, x) for n in (4 * BINS, CLASSES)
        ]
        joined = net.op("Concat", *branches, axis=1)
        levels.append(net.op("Reshape", joined, [1, 4 * BINS + CLASSES, -1]))
        anchors.append(np.indices([SIDE // stride] * 2)[::-1].reshape(1, 2, -1) + 0.5)
        strides += [float(stride)] * anchors[-1].shape[2]
    anchors, joined = np.concatenate(anchors, 2), net.op("Concat", *levels, axis=2)
    bins, logits = net.op("Split", joined, [4 * BINS, CLASSES], axis=1, output=["bins", "logits"])
    bins = net.op("Transpose", net.op("Reshape", bins, [1, 4, BINS, -1]), perm=[0, 2, 1, 3])
    places = np.arange(BINS, dtype=float).reshape(1, BINS, 1, 1)
    sides = net.op("Conv", net.op("Softmax", bins, axis=1), places, name="expectation")
    sides = net.op("Reshape", sides, [1, 4, -1])
    low = net.op("Sub", anchors, net.op("Slice", sides, [0], [2], [1]))
    high = net.op("Add", anchors, net.op("Slice", sides, [2], [4], [1]))
    centres = net.op("Div", net.op("Add", low, high), 2.0)
    boxes = net.op("Mul", net.op("Concat", centres, net.op("Sub", high, low), axis=1), [strides])
    return net.model(net.op("Concat", boxes, net.op("Sigmoid", logits), axis=1, output="y"))


def test_a_yolo_head_is_integer_only_and_decodes_boxes_in_16_bits():
    model = yolo_head()
    integer_model = quantized(model, integer_only=True)
    layers = integer_model.graph.operators
    last = [n for n, op in enumerate(layers) if isinstance(op, Linear)][-2]
    assert "uint8" not in {tensor.dtype for op in layers[last:] for tensor in op.outputs}
    assert list(integer_model.summary.sqnr) == ["y", "y[0:4]", "y[4:7]"]
    feeds = random_feeds(model)
    errors = np.abs(integer_model.run(None, feeds)[0] - in_float(model, feeds)[0])
    assert errors[:, :4].mean() < 0.5
    assert errors[:, 4:].mean() < 0.01
