from dataclasses import replace

import numpy as np
import pytest

from bittrue.graph import Graph, Linear
from bittrue.quantizer import trials
from bittrue.quantizer.crew import Crew
from bittrue.quantizer.stages import LONG_STAGE, Stages, split
from bittrue.reference import ReferenceExecutor
from tests.onnx_models import Builder, random_feeds
from tests.quantized import quantized


def pyramid(levels=3, blocks=1, side=16, width=8, tapped=False):
    """Residual blocks on maps of halving size. `tapped` makes the first map an output too."""
    net = Builder()
    x = first = net.op("Relu", net.conv(net.input("x", [1, 3, side, side]), 3, width))
    for _ in range(levels):
        for _ in range(blocks):
            inner = net.op("Relu", net.conv(x, width, width))
            x = net.op("Relu", net.op("Add", x, net.conv(inner, width, width)))
        x = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    return net.model(*[first] * tapped, net.conv(x, width, 4, (1, 1)))


def layer_counts(model):
    stages = split(quantized(model, 4).graph)
    return [sum(isinstance(op, Linear) for op in stage.operators) for stage in stages]


def test_there_is_a_stage_for_each_size_of_map():
    assert layer_counts(pyramid()) == [3, 2, 2, 1]


def test_a_long_stretch_of_one_size_is_cut_too():
    counts = layer_counts(pyramid(levels=1, blocks=LONG_STAGE + 2, side=4))
    assert sum(counts) > 2 * LONG_STAGE == 2 * max(counts)


def test_no_cut_passes_an_output():
    assert layer_counts(pyramid(tapped=True)) == [8]


def changed(graph, index):
    """With another bias in one of the layers that have weights."""
    layer = [op for op in graph.operators if isinstance(op, Linear)][index]
    other = replace(layer, bias=layer.bias // 2 + 999)
    operators = tuple(other if op is layer else op for op in graph.operators)
    return Graph(graph.inputs, graph.outputs, operators)


@pytest.mark.parametrize("side", [16, None])
@pytest.mark.parametrize("most", [1, 3])
def test_a_trial_loads_what_changed_and_runs_from_there(side, most):
    model = pyramid(side=side, levels=2)
    graph = quantized(model, 4).graph
    feeds = [list(random_feeds(model, seed=seed).values()) for seed in range(3)]
    loaded, calls = [], []

    def load(stage):
        loaded.append(stage)
        run = ReferenceExecutor(stage).run
        return lambda inputs: calls.append(stage) or run(inputs)

    def work(trial):
        """The stages that were loaded, and those that ran."""
        loaded.clear()
        calls.clear()
        expected = [ReferenceExecutor(trial).run(inputs) for inputs in feeds]
        np.testing.assert_equal(stages.run(trial), expected)
        return len(loaded), len(calls) // len(feeds)

    with Crew(2) as crew:
        stages, count = Stages(load, feeds, crew, most), len(split(graph))
        assert count > 1
        assert work(graph) == (count, count)
        assert work(changed(graph, -1)) == (1, 1)
        assert work(graph) == ((1, 1) if most == 1 else (0, 0))
        assert work(changed(graph, 0)) == (1, count)


@pytest.mark.parametrize("large", [False, True])
def test_the_number_of_threads_changes_no_bit(monkeypatch, large):
    monkeypatch.setattr(trials, "LARGE_MODEL", 0 if large else trials.LARGE_MODEL)
    monkeypatch.setattr("bittrue.quantizer.rescue.POOR_DECIBELS", 0 if large else 99)
    monkeypatch.setattr("bittrue.quantizer.selection.AMPLE_DECIBELS", 99)
    source, outcomes = pyramid(levels=2, side=28, width=64), []
    for threads in (1, 3):
        monkeypatch.setattr("bittrue.model.engine.usable_cpus", lambda n=threads: n)
        model = quantized(source, 12, target="avx512vnni")
        weights = [op.weights.tobytes() for op in model.graph.operators if isinstance(op, Linear)]
        outcomes.append((replace(model.summary, seconds=0), weights))
    assert outcomes[0] == outcomes[1]
