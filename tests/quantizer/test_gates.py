import numpy as np
import pytest

import bittrue
from bittrue.arith.pieces import gate_ramp
from bittrue.graph import Activation, Gate, Table
from tests.cpu.harness import assert_same_bytes, parts_named
from tests.onnx_models import Builder
from tests.quantized import in_float

# Channels from far smaller than an activation's bend to far larger, and one deep in its tail.
SIZES = np.array([0.01, 0.3, 1, 3, 40, 2])
CENTRES = np.array([0, -1, 0, 2, 0, -6.0])
X = np.random.default_rng(0).uniform(-1, 1, (12, 1, 40, 40)).astype(np.float32)


def activated(operator):
    net = Builder(opset=20)
    x = net.op("Conv", net.input("x", [1, 1, 40, 40]), SIZES.reshape(-1, 1, 1, 1), CENTRES)
    y = net.silu(x) if operator == "SiLU" else net.op(operator, x)
    return net.model(net.op("Conv", y, np.ones((6, 1, 1, 1)), group=6))


@pytest.mark.parametrize(
    ("operator", "kind"),
    [*((name, Gate) for name in ("SiLU", "HardSwish", "Gelu", "Mish")),
     ("Sigmoid", Table), ("LeakyRelu", Table)],
)  # fmt: skip
def test_a_gate_is_chosen_where_it_is_as_exact_as_the_output(operator, kind):
    """LeakyRelu's factor jumps at zero, which channels this far apart in size cannot share."""
    model = activated(operator)
    integer_model = bittrue.quantize(model, X)
    (layer,) = (op for op in integer_model.graph.operators if isinstance(op, Activation))
    assert type(layer) is kind
    codes = integer_model.graph.operators[0].output.quantization
    feeds = {"x": np.rint(0.99 * X[:1] / codes.scale) * codes.scale}  # rounds no further
    errors = integer_model.run(None, feeds)[0] - in_float(model, feeds)[0]
    steps = np.abs(errors).max((0, 2, 3)) / layer.output.quantization.scale
    assert kind is Table or steps.max() < 1


@pytest.mark.parametrize(("operator", "expected"), [("HardSwish", "Ramp"), ("SiLU", "GatePieces")])
def test_hard_swish_needs_no_table(operator, expected):
    graph = bittrue.quantize(activated(operator), X).graph
    (gate,) = filter(None, parts_named("curve", graph, X[:1].shape, "portable"))
    assert type(gate.factor).__name__ == expected
    assert_same_bytes(graph, [X[:1] * 2], threads=(1,))


def test_pieces_that_leave_the_line_by_one_step_are_no_ramp():
    graph = bittrue.quantize(activated("HardSwish"), X).graph
    (gate,) = (op for op in graph.operators if isinstance(op, Gate))
    assert gate_ramp(gate.width_bits, gate.first, gate.bases, gate.slopes, gate.bends)
    for piece in range(len(gate.bases)):
        bases = gate.bases + 2 * (np.arange(len(gate.bases)) == piece)
        assert not gate_ramp(gate.width_bits, gate.first, bases, gate.slopes, gate.bends)
