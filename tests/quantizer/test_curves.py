import numpy as np
import pytest

from bittrue.arith import pieces
from bittrue.quantizer.curves import fit_table
from tests.cpu.harness import assert_same_bytes, parts_named
from tests.onnx_models import Builder
from tests.quantized import decibels, quantized, samples

SLOPES = np.array([0.25, 0.1234567, 0, -0.3, 1, 7.7, 1e-4])


def worst_error(slopes, low, high):
    """As a share of each row's largest value."""

    def function(x):
        return np.where(x < 0, slopes[:, None] * x, x)

    fit = fit_table(function, low, high)
    argument = np.rint(np.linspace(low, high, 999) / fit.scale).astype(np.int64)
    piece = pieces.piece_of(argument, fit.width_bits, fit.first)
    parts = (each[:, piece].astype(np.int64) for each in (fit.bases, fit.slopes, fit.bends))
    values = pieces.parabola(argument, *parts, fit.bend_shift) * fit.unit[:, None]
    exact = function(argument[None] * fit.scale)
    return np.abs(values - exact).max(1) / np.abs(exact).max(1)


def test_both_slopes_of_a_hinge_are_kept():
    assert (worst_error(SLOPES, -5, 4) < [*[2e-5] * 6, 2e-4]).all()


def test_a_slope_too_slight_for_a_hinge_is_not_lost():
    assert worst_error(np.array([4e-4]), -100, 1) < 2**-8


@pytest.mark.parametrize(("operator", "form"), [("PRelu", "Hinge"), ("Elu", "Parabolas")])
def test_prelu_runs_without_a_look_up(operator, form):
    net, shape = Builder(), (1, 3, 9, 9)
    x, slopes = net.conv(net.input("x", list(shape)), 3, 7), np.float32(SLOPES).reshape(7, 1, 1)
    x = net.op("PRelu", x, slopes)
    model = net.model(net.conv(net.op("Elu", x) if operator == "Elu" else x, 7, 4))
    integer_model = quantized(model)
    (curve,) = filter(None, parts_named("curve", integer_model.graph, shape))
    assert type(curve.pieces).__name__ == form
    assert decibels(model, integer_model) > 33
    assert_same_bytes(integer_model.graph, list(samples(model, 1)[0].values()))
