import numpy as np
import pytest

from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder


def gelu_by_erf(op, x):
    return op("Mul", op("Mul", x, op("Add", op("Erf", op("Div", x, 2**0.5)), 1.0)), 0.5)


def gelu_by_tanh(op, x):
    inner = op("Mul", op("Add", x, op("Mul", op("Pow", x, 3.0), 0.044715)), 0.7978846)
    return op("Mul", op("Mul", x, 0.5), op("Add", op("Tanh", inner), 1.0))


CHAINS = {
    "silu": lambda op, x: op("Mul", x, op("Sigmoid", x)),
    "hard swish": lambda op, x: op(
        "Div", op("Mul", x, op("Clip", op("Add", x, 3.0), 0.0, 6.0)), 6.0
    ),
    "gelu by erf": gelu_by_erf,
    "gelu by tanh": gelu_by_tanh,
    "mish": lambda op, x: op("Mul", x, op("Tanh", op("Softplus", x))),
    "sigmoid by exp": lambda op, x: op("Reciprocal", op("Add", op("Exp", op("Neg", x)), 1.0)),
    "leaky by max": lambda op, x: op("Max", x, op("Mul", x, 0.1)),
    "leaky by where": lambda op, x: op("Where", op("Greater", x, 0.0), x, op("Mul", x, 0.1)),
    "squared sigmoid": lambda op, x: op("Pow", op("Mul", op("Sigmoid", x), 2.0), 2.0),
    "channel slopes": lambda op, x: op("PRelu", x, np.arange(-2.0, 2).reshape(4, 1, 1)),
    "channel bounds": lambda op, x: op("Min", x, np.arange(-2.0, 2).reshape(4, 1, 1)),
}


@pytest.fixture
def net():
    net = Builder()
    net.input("x", [1, 3, 4, 4])
    return net


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_one_function_and_leaves_its_scales_to_the_layer(net, name):
    y = CHAINS[name](net.op, net.op("Mul", net.batch_norm(net.conv("x", 3, 4), 4), 3.0))
    conv, function = imported(net.model(y)).nodes
    assert conv.merged[:2] == ("BatchNormalization0", "Mul0")
    assert function.axis == (1 if name.startswith("channel") else None)
    values = function.evaluate(np.linspace(-1e4, 1e4, 101)[None])
    assert values.shape == (4 if function.axis else 1, 101)
    assert np.isfinite(values).all()


def test_scales_that_follow_no_layer_join_the_function(net):
    (function,) = imported(net.model(net.silu(net.batch_norm("x", 3)))).nodes
    assert (function.name, function.axis) == ("BatchNormalization0", 1)


def test_an_inner_tensor_with_another_reader_cuts_the_chain(net):
    gate = net.op("Sigmoid", "x")
    assert kinds(imported(net.model(net.op("Mul", "x", gate), gate))) == ["Function", "Multiply"]


def test_constants_along_two_axes_cut_the_chain(net):
    y = net.op("Tanh", net.op("Mul", "x", net.normal(3, 1, 1)))
    assert kinds(imported(net.model(net.op("Add", y, net.normal(4))))) == ["Affine", "Function"]


def test_a_kept_node_cuts_the_chain(net):
    graph = imported(net.model(net.op("Abs", net.op("Tanh", "x"))), ["Abs0"])
    assert kinds(graph) == ["Function", "Foreign"]


@pytest.mark.parametrize(
    "chain",
    [
        *(lambda op, x, name=name: op(name, x) for name in ("Log", "Sqrt", "Reciprocal", "Floor")),
        lambda op, x: op("Sign", x),
        lambda op, x: op("Where", op("Greater", x, 7.3), x, 7.0),
        lambda op, x: op("Div", x, op("Sub", x, 0.37)),
    ],
)
def test_jumps_poles_and_gaps_stay_in_float(net, chain):
    found = kinds(imported(net.model(chain(net.op, "x"))))
    assert "Foreign" in found
    assert "Function" not in found
