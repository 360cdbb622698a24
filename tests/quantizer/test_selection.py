import math
from functools import partial

import numpy as np
import pytest

from bittrue.quantizer.judge import Score
from bittrue.quantizer.selection import guard
from tests.onnx_models import Builder
from tests.quantized import decibels, quantized

LADDERS = {layer: {"F4i": 1.0, "F2": 2.0, "direct": 4.0} for layer in "abc"}


def deferred(measure):
    return lambda *choice: partial(measure, *map(dict, choice))


def chosen(direct, plain, added, samples=16):
    """The guard's choice where noises add exactly. `direct` and `plain` are in decibels."""

    def measure(choice):
        noise = 10 ** (-direct / 10) + sum(added.get(pair, 0) for pair in choice.items())
        return Score({"y": -10 * math.log10(noise)}, None)

    choice = guard(LADDERS, deferred(measure), deferred(lambda: Score({"y": plain}, None)), samples)
    return [choice.get(layer, "direct") for layer in "abc"]


@pytest.mark.parametrize(
    ("direct", "plain", "added", "expected"),
    [
        (45, 40, {("a", "F4i"): 5e-4}, ["F4i"] * 3),  # above 30 dB, whatever was lost
        (25, 10, {("a", "F4i"): 5e-3}, ["F4i"] * 3),  # within 6 dB
        (25, 10, {("b", "F4i"): 5e-2}, ["F4i", "F2", "F4i"]),
        (25, 10, {("c", "F4i"): 5e-2, ("c", "F2"): 5e-2}, ["F4i", "F4i", "direct"]),
        (25, 23, {("a", "F4i"): 5e-3}, ["F2", "F4i", "F4i"]),  # within 6 dB, but worse than plain
        (25, 26, {}, ["direct"] * 3),
    ],
)
def test_the_guard_steps_down_only_the_noisy_layers(direct, plain, added, expected):
    assert chosen(direct, plain, added) == expected


def test_noises_that_more_than_add_up_do_not_cost_every_layer():
    def measure(choice):
        used = sum(name != "direct" for name in choice.values())
        return Score({"y": [45, 40, 35, 20][used]}, None)

    ladders = {layer: {"F2": 1.0, "direct": 2.0} for layer in "abc"}
    plain = deferred(lambda: Score({"y": 40}, None))
    assert "F2" in guard(ladders, deferred(measure), plain, 16).values()


def test_few_samples_must_show_more_to_spare():
    assert chosen(45, 40, {("a", "F4i"): 5e-4}, samples=3) == ["F2", "F4i", "F4i"]


@pytest.mark.parametrize("target", ["avx512vnni", "avx2"])
def test_auto_takes_winograd_only_where_it_saves_time(target):
    net = Builder()
    wide = net.op("Relu", net.conv(net.input("x", [1, 3, 28, 28]), 3, 64))
    mean = net.op("GlobalAveragePool", net.op("Relu", net.conv(wide, 64, 64)))
    summary = quantized(net.model(mean), 12, target=target).summary
    assert (summary.target, summary.algorithms) == (target, {"Conv0": "direct", "Conv1": "F4i"})


@pytest.mark.parametrize("target", ["avx512vnni", "avx2"])
def test_wide_groups_take_winograd_with_each_channels_own_scale(target):
    net = Builder()
    x = net.conv(net.input("x", [1, 3, 28, 28]), 3, 128)
    uneven = net.op("Mul", x, np.geomspace(0.2, 5, 128, dtype=np.float32).reshape(-1, 1, 1))
    wide = net.conv(net.op("Relu", uneven), 64, 96, group=2)
    narrow = net.conv(net.op("Relu", wide), 8, 96, group=12)
    model = net.model(net.op("GlobalAveragePool", narrow))
    integer_model = quantized(model, 12, target=target)
    assert integer_model.summary.algorithms == {"Conv0": "direct", "Conv1": "F4i"}
    assert decibels(model, integer_model) > 35
