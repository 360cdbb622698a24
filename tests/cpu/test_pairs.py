from dataclasses import replace

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.cpu import ISAS, choose_isa
from bittrue.cpu.plan import pairing
from bittrue.cpu.plan.memory import Constants
from bittrue.cpu.plan.steps import make_plan
from tests.cpu.harness import PADDED, assert_same_bytes, runnable
from tests.onnx_models import Builder as Network
from tests.quantized import decibels, quantized
from tests.random_graphs import Builder, extreme

POINTWISE = g.Window((1, 1), (1, 1), (1, 1), ((0, 0), (0, 0)))
STRIDED = g.Window((2, 3), (2, 2), (1, 1), ((0, 1), (1, 0)))
DILATED = g.Window((1, 2), (1, 1), (1, 2), ((0, 0), (0, 0)))


def pairings(graph, shape, isa=ISAS["avx512vnni"]):
    steps = make_plan(graph, graph.bind([shape]), isa, 1, Constants()).steps
    return [bool(step.template.pairing) for step in steps if hasattr(step.template, "pairing")]


def layer_on(b, shape, window, outputs, largest=63):
    source = b.input(shape, "uint8")
    weights = extreme(b.rng, -largest, 63, (outputs, shape[1], *window.kernel), np.int8)
    return b.linear(g.Convolution, source, window, outputs, "int32", False, weights=weights)


@pytest.mark.parametrize(
    ("shape", "window", "outputs"),
    [
        ((1, 128, 5, 9), POINTWISE, 128),
        ((1, 197, 37, 41), POINTWISE, 139),
        ((1, 43, 7, 11), PADDED, 150),
        ((1, 44, 7, 27), PADDED, 128),
        ((1, 64, 9, 20), STRIDED, 128),
        ((1, 141, 4, 9), DILATED, 129),
    ],
)
@pytest.mark.parametrize("percent", [0, 10**6], ids=["never chosen", "always chosen"])
def test_pairs_are_exact_with_no_stray_codes_with_few_and_with_many(
    shape, window, outputs, percent, monkeypatch
):
    monkeypatch.setattr(pairing, "GREATEST_PERCENT", percent)
    b = Builder(outputs)
    graph = b.graph(layer_on(b, shape, window, outputs))
    wild = b.values[b.inputs[0]]
    zero = b.inputs[0].quantization.zero_point.reshape(1, -1, 1, 1)
    tame = wild.clip(zero - 64, zero + 64).astype(np.uint8)
    batch = np.concatenate([tame, np.where(b.rng.random(shape) < 0.002, wild, tame), wild])
    assert pairings(graph, shape) == [True]
    assert_same_bytes(graph, [batch], [runnable(ISAS["avx512vnni"])], threads=(1, 2))


def test_one_weight_past_the_bound_rules_pairs_out():
    b, shape = Builder(0), (1, 128, 5, 9)
    assert pairings(b.graph(layer_on(b, shape, POINTWISE, 128, 64)), shape) == [False]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [("sse4a", False), ("avx512vp2intersect", False), ("sse4a avx512vp2intersect", True)],
)
def test_only_zen_5_takes_pairs(extra, expected, monkeypatch):
    isa = ISAS["avx512vnni"]
    machine = replace(isa.machine, features=(*isa.features, *extra.split()))
    monkeypatch.setattr("bittrue.cpu.isa.host", lambda: machine)
    assert choose_isa(None).pairs_products == expected


@pytest.mark.parametrize(
    ("target", "ceiling", "expected"),
    [("avx512vnni", 100.0, 63), ("avx512vnni", 0.3, 127), ("x86_64-avx512vnni", 100.0, 127)],
)
def test_weights_give_up_a_bit_only_where_codes_seldom_stray(target, ceiling, expected):
    net, shape = Network(), (1, 3, 32, 32)
    x = net.op("Clip", net.conv(net.input("x", list(shape)), 3, 128), 0.0, ceiling)
    model = net.model(net.conv(x, 128, 128, (1, 1)))
    integer_model = quantized(model, 8, target=target, winograd="off")
    _, layer = (op for op in integer_model.graph.operators if isinstance(op, g.Linear))
    assert np.abs(layer.weights).max() == expected
    assert pairings(integer_model.graph, shape) == [False, expected == 63]
    assert decibels(model, integer_model) > 33


@pytest.mark.parametrize(("cut", "then_depthwise"), [(0.0, True), (2.0, False)])
def test_a_layer_that_will_not_pair_keeps_its_bit(cut, then_depthwise):
    net = Network()
    x = net.op("Sub", net.conv(net.input("x", [1, 3, 32, 32]), 3, 256), cut)
    x = net.conv(net.op("Relu", x), 256, 128, (1, 1))
    model = net.model(net.conv(x, 1, 128, group=128) if then_depthwise else x)
    layers = quantized(model, 8, target="avx512vnni", winograd="off").graph.operators
    assert np.abs([op for op in layers if isinstance(op, g.Linear)][1].weights).max() == 127
