import numpy as np
import pytest

from bittrue import Error, graph
from bittrue.arith import TILES, SoftmaxCircuit
from tests.cpu.harness import assert_same_bytes
from tests.onnx_models import Builder, random_feeds, small_resnet
from tests.quantized import decibels, quantized

RESNET = small_resnet((1, 3, 32, 32), width=32)


def layers_of(model, kind):
    return [layer for layer in model.graph.operators if isinstance(layer, kind)]


@pytest.mark.parametrize(("tile", "least"), [("off", 30), ("F2", 28), ("F4", 14), ("F4i", 28)])
def test_a_forced_tile_is_on_every_eligible_layer(tile, least):
    model = quantized(RESNET, winograd=tile)
    assert list(model.summary.algorithms.values()) == ["direct" if tile == "off" else tile] * 4
    assert decibels(RESNET, model) > least


def test_residuals_join_their_convolutions():
    model = quantized(RESNET)
    assert not layers_of(model, graph.Add)
    assert sum(layer.residual is not None for layer in layers_of(model, graph.Linear)) == 2


def test_a_residual_finer_than_the_sums_is_added_by_itself():
    net = Builder()
    x = net.input("x", [1, 4, 5, 5])
    model = net.model(net.op("Add", net.op("Conv", x, net.normal(4, 4, 1, 1, scale=1e4)), x))
    integer_model = quantized(model)
    assert len(layers_of(integer_model, graph.Add)) == 1
    assert decibels(model, integer_model) > 30


def test_tensor_scales_are_one_a_tensor():
    model = quantized(RESNET, scales="tensor", winograd="F2", winograd_scales="tensor")
    assert all(np.ptp(t.codes.scale) == 0 for t in model.graph.tensors if t.codes)
    assert all(np.ptp(layer.shrink) == 0 for layer in layers_of(model, graph.Winograd))
    assert decibels(RESNET, model) > 18


def test_keep_gives_a_layer_16_bits_float_or_a_direct_convolution():
    model = quantized(
        RESNET, winograd="F2", keep={"Conv1": "int16", "MaxPool*": "float", "Conv4": "direct"}
    )
    assert model.summary.wide_tensors == ("Relu1_out",)
    assert model.summary.float_operators == ("MaxPool (MaxPool0)",)
    assert model.summary.algorithms == {
        "Conv0": "F2",
        "Conv1": "F2",
        "Conv2": "direct",
        "Conv4": "direct",
    }
    assert not model.integer_only
    assert decibels(RESNET, model) > 28


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": {"/head/*": "int16"}}, r"pattern '/head/\*' matches no node"),
        ({"keep": {"Conv0": "int4"}}, "cannot be 'int4'"),
        ({"keep": {"Conv0": "float"}, "integer_only": True}, r"need float: Conv \(Conv0\)"),
        ({"winograd": "F6"}, "winograd cannot be 'F6'"),
        ({"target": "z80"}, "target cannot be 'z80'"),
        ({"softmax": "exact"}, "softmax cannot be 'exact'"),
        ({"classes": ["a", "b"]}, "2 class names, and the first output has 10"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(Error, match=message):
        quantized(RESNET, **options)


def test_the_same_inputs_give_the_same_file(tmp_path):
    for name in "ab":
        quantized(RESNET).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("tile", TILES)
@pytest.mark.parametrize("scales", ["tap", "tensor"])
@pytest.mark.parametrize("strategy", ["max", "percentile", "mse"])
def test_every_winograd_variant_runs_alike_everywhere(tile, scales, strategy):
    net = Builder()
    source = net.model(net.conv(net.input("x", [1, 6, 9, 9]), 6, 5))
    model = quantized(source, winograd=tile, winograd_scales=scales, winograd_calibration=strategy)
    assert decibels(source, model) > (5 if tile == "F4" else 25)
    assert_same_bytes(model.graph, list(random_feeds(source).values()), threads=(1,))


@pytest.mark.parametrize("winograd", ["off", "F2"])
def test_accumulator_bits_are_proven_and_their_cost_is_reported(winograd):
    model = quantized(RESNET, winograd=winograd, accumulator_bits=18)
    assert max(layer.sums.bits for layer in layers_of(model, graph.Linear | graph.Add)) == 18
    for layer in layers_of(model, graph.Winograd):
        assert max(stage.bits for stage in layer.stages.values()) <= 18
    assert model.summary.sqnr["logits"] < model.summary.unlimited_sqnr["logits"]


def test_a_mean_too_long_for_the_accumulator_is_refused():
    net = Builder()
    mean = net.model(net.op("GlobalAveragePool", net.input("x", [1, 2, 64, 64])))
    with pytest.raises(Error, match=r"GlobalAveragePool0.*may need 21 bits, and has 16"):
        quantized(mean, accumulator_bits=16)


@pytest.mark.parametrize("form", ["shifted", "ieee754"])
def test_a_softmax_circuit_is_used_in_the_graph(form):
    net, circuit = Builder(), SoftmaxCircuit.design("quadratic", form, 12, (-8, 8))
    source = net.model(net.op("Softmax", net.dense(net.input("x", [1, 6]), 6, 9)))
    model = quantized(source, softmax=circuit)
    assert [layer.circuit for layer in layers_of(model, graph.Softmax)] == [circuit]
    assert decibels(source, model) > 30
