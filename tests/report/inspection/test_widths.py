from dataclasses import dataclass

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.arith import accumulator_bits
from bittrue.reference import ReferenceExecutor
from bittrue.report.inspection.description import describe
from bittrue.report.inspection.meter import Meter
from bittrue.report.inspection.widths import Register, Span, registers
from tests.graph import layers
from tests.random_graphs import random_graph, random_input


@pytest.mark.parametrize(
    ("low", "high", "bits"), [(-128, 127, 8), (-128, 128, 9), (-129, 0, 9), (0, 255, 9), (0, 0, 1)]
)
def test_a_span_has_the_least_width_that_holds_both_ends(low, high, bits):
    assert Span(low, high).bits == bits


def test_the_worst_case_and_the_tight_bound_of_a_worked_layer():
    source = layers.codes((1, 3, 3, 3), zero_point=128)
    layer = layers.convolution(source, np.full((1, 3, 3, 3), 2), bias=np.int32([1000]))
    sums = registers(layer)["sums"]
    assert sums.worst.high == 27 * 128 * 127 + 1000
    assert sums.worst.bits == accumulator_bits(27, 128, 127, 1000) == 20
    assert sums.tight == Span(1000 - 27 * 2 * 128, 1000 + 27 * 2 * 127)


def extreme_inputs(layer, channel, sign):
    """The codes that drive a channel's sum furthest up (1) or down (-1), at output (1, 1)."""
    shapes = [tensor.shape for tensor in layer.inputs]
    codes = np.zeros(shapes[0], np.uint8)
    axes = zip(layer.window.strides, layer.window.pads, layer.window.kernel, strict=True)
    window = [slice(stride - pad, stride - pad + size) for stride, (pad, _), size in axes]
    codes[0, :, *window] = 255 * (sign * layer.weights[channel] > 0)
    return [codes, *(np.full(shape, 255 * (sign > 0)) for shape in shapes[1:])]


def test_a_built_input_reaches_the_tight_bound_of_every_direct_layer(direct_model):
    linear = [layer for layer in direct_model.graph.operators if isinstance(layer, g.Linear)]
    assert any(layer.residual for layer in linear)
    for layer in linear:
        reached = None
        for channel in range(layer.output.channels):
            for sign, bound in (1, layer.sums.high), (-1, layer.sums.low):
                sums = layers.run(layer, *extreme_inputs(layer, channel, sign)).sums
                assert sums[0, channel, *[1] * layer.window.rank] == bound[channel]
                reached = Span.of(sums).join(reached)
        assert reached == registers(layer)["sums"].tight


def test_constant_inputs_reach_the_tight_bound_of_an_add_and_a_mean():
    a, b = (layers.codes((1, 1, 4, 4), zero_point=9, name=name) for name in "ab")
    for layer in layers.add(a, b), layers.average_pool(a):
        ends = [np.full((len(layer.inputs), *a.shape), code) for code in (0, 255)]
        low, high = (Span.of(layers.run(layer, *inputs).sums) for inputs in ends)
        assert low.join(high) == registers(layer)["sums"].tight


def test_a_mean_over_a_free_map_has_no_bound():
    assert registers(layers.average_pool(layers.codes((1, 1, None, None)))) == {}


@pytest.mark.parametrize("seed", range(24))
def test_seen_lies_within_tight_and_tight_within_worst(seed):
    graph, shape = random_graph(seed)
    sample = [random_input(np.random.default_rng(seed), graph.inputs[0], shape)]
    for layer, trace in ReferenceExecutor(graph).layers(sample):
        meter = Meter(layer)
        meter.add(trace)
        for register in meter.annotate(describe(layer)).registers.values():
            known = [span for span in (register.seen, register.tight, register.worst) if span]
            assert register.seen
            assert [span.low for span in known] == sorted((s.low for s in known), reverse=True)
            assert [span.high for span in known] == sorted(span.high for span in known)


def test_an_operator_of_an_unknown_type_is_described_by_its_fields():
    @dataclass(frozen=True, eq=False, kw_only=True)
    class Square(g.Operator):
        rescale: g.Rescale
        table: np.ndarray

        def check(self):
            self.rescale.check(1)

        @property
        def sums(self):
            return self.input.quantization.centred * 255

    source = layers.codes((1, 1, 2, 2))
    fields = {"rescale": layers.rescale(5, 7), "table": np.arange(3)}
    found = describe(layers.layer(Square, source, layers.result(source), **fields))
    assert (found.algorithm, found.multiplier, found.shift) == ("Square", [5], [7])
    assert found.constants["table"] == [0, 1, 2]
    assert found.registers == {"sums": Register(tight=Span(0, 255 * 255))}
