import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import bittrue
from bittrue.graph import Activation
from bittrue.report import benchmark
from bittrue.report.floors import time_layers

X = np.random.default_rng(0).standard_normal((4, 8, 10, 10), np.float32)


def quantized(activation, **options):
    weights = np.random.default_rng(1).normal(0, 0.1, (8, 8, 3, 3)).astype(np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], "first", pads=[1] * 4),
        helper.make_node(activation, ["a"], ["b"], "curve"),
        helper.make_node("Conv", ["b", "w"], ["y"], "second", strides=[2, 2]),
    ]
    source = network_of(nodes, [numpy_helper.from_array(weights, "w")], 8)
    return bittrue.quantize(source, [X], **options)


def network_of(nodes, weights, outputs):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 8, "height", "width"])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, outputs, None, None])
    graph = helper.make_graph(nodes, "g", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.fixture(autouse=True)
def every_step_takes_time(monkeypatch):
    """On layers this small, noise could otherwise leave one with none."""

    def seconds(model, _):
        layers = model.graph.operators
        return {layer.name: 0.0 if isinstance(layer, Activation) else 1e-3 for layer in layers}

    monkeypatch.setattr(bittrue.Model, "time_layers", seconds)


@pytest.mark.parametrize(("winograd", "products"), [("off", 100 * 9 * 64), ("F2", 25 * 16 * 64)])
def test_floors_follow_from_the_algorithm_and_the_rates(winograd, products):
    found = time_layers(quantized("Tanh", winograd=winograd), {"x": X})
    (first,) = (row for row in found.rows if row.fused)
    assert (first.products, first.activation_bytes) == (products, 2 * 800)
    assert first.algorithm.endswith("+ table")
    assert first.compute_floor_ms == pytest.approx(1e3 * products / found.rates.products)
    gaps = [row.gap_ms for row in found.rows]
    assert gaps == sorted(gaps, reverse=True)


def test_sizes_pass_through_a_float_segment():
    found = time_layers(quantized("Tanh", keep={"curve": "float"}), {"x": X})
    assert "float" in [row.algorithm for row in found.rows]
    assert 16 * 9 * 64 in [row.products for row in found.rows]


def test_the_reference_has_no_layer_times(project):
    with pytest.raises(bittrue.Error, match="cpu back end"):
        benchmark(bittrue.load(project.file, backend="reference"), layers=True)


def test_a_depthwise_layer_that_runs_inside_another_counts_there(monkeypatch):
    rng = np.random.default_rng(0)
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], "wide"),
        helper.make_node("Conv", ["a", "d"], ["y"], "thin", group=16),
    ]
    shapes = {"w": (16, 8, 1, 1), "d": (16, 1, 3, 3)}
    weights = [numpy_helper.from_array(rng.random(s, np.float32), n) for n, s in shapes.items()]
    model = bittrue.quantize(network_of(nodes, weights, 16), [X])
    monkeypatch.setattr(bittrue.Model, "time_layers", lambda *_: {"wide": 1e-3, "thin": 0.0})
    (row,) = time_layers(model, {"x": X}).rows
    assert (row.algorithm, row.fused) == ("direct 1x1 + depthwise 3x3", ["thin"])
    assert (row.products, row.shape) == (100 * 8 * 16 + 64 * 9 * 16, (1, 16, 8, 8))
