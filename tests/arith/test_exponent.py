import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bittrue.arith import SoftmaxCircuit, softmax
from bittrue.errors import Error
from tests import oracle

WORST_PROBABILITY_ERROR = {"linear": 0.02, "quadratic": 0.002, "chords": 0.001}
WORST_POWER_ERROR = {"linear": 0.0615, "quadratic": 0.0032, "chords": 0.00094}
FORMS = ("shifted", "ieee754")

each_method = pytest.mark.parametrize("method", WORST_POWER_ERROR)
each_form = pytest.mark.parametrize("form", FORMS)


def true_softmax(logits):
    terms = np.exp(logits - np.max(logits, -1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


@given(
    st.sampled_from(list(WORST_POWER_ERROR)),
    st.sampled_from(FORMS),
    st.integers(2, 24),
    st.sampled_from([None, (0, 1), (-8, 8)]),
    st.lists(st.floats(0, 1.1), min_size=1, max_size=6),
)
@example("linear", "ieee754", 2, None, [0.5])
def test_every_bit_of_the_circuit(method, form, bits, expected_range, depths):
    circuit = SoftmaxCircuit.design(method, form, bits, expected_range)
    steps = [7, *(7 - int(depth**2 * 2**bits) for depth in depths)]
    result = circuit.trace(np.array(steps))["probability"]
    reals = result / 2**30 if form == "shifted" else result.astype(np.int32).view(np.float32)
    assert reals.tolist() == oracle.softmax(circuit, steps)


@each_method
@each_form
def test_error_on_normal_logits(method, form):
    logits = np.random.default_rng(0).normal(0, 3, (20, 1000))
    probabilities = softmax(logits, method, form=form)
    assert probabilities.dtype == np.float32
    assert np.abs(probabilities - true_softmax(logits)).max() < WORST_PROBABILITY_ERROR[method]


@each_method
def test_error_of_the_power_of_a_half(method):
    registers = SoftmaxCircuit(method, "shifted", 16, 2**14).registers(np.arange(2**14))
    exact = 2.0 ** (30 - registers["fraction"] / 2**28)
    worst = np.abs(registers["power"] / exact - 1).max()
    assert worst == pytest.approx(WORST_POWER_ERROR[method], rel=0.02)


@each_method
@each_form
@pytest.mark.parametrize("bits", [2, 4, 8, 16])
def test_a_larger_logit_never_gets_less_over_the_whole_register(method, form, bits):
    circuit = SoftmaxCircuit.design(method, form, bits)
    probabilities = circuit.trace(np.arange(2**bits + 2))["probability"]
    assert np.diff(probabilities).min() >= 0
    assert probabilities[0] == 0 < probabilities[-1]


@each_method
def test_terms_never_rise_at_the_finest_step_across_knots(method):
    circuit = SoftmaxCircuit(method, "ieee754", 24, 17)
    knots = np.arange(1, 9)[:, None] * 2**25 // 17
    registers = circuit.registers(knots + np.arange(-500, 500))
    assert np.diff(registers["term"]).max() <= 0
    assert np.diff(registers["float_term"]).max() <= 0


@each_method
@each_form
def test_one_class_and_equal_logits(method, form):
    assert softmax([-1e30], method, form=form).tolist() == [1]
    assert softmax([1e30] * 4, method, form=form).tolist() == [0.25] * 4
    many = set(softmax(np.zeros(20_000), method, form=form).tolist())
    assert list(many) == [pytest.approx(1 / 20_000, rel=1e-4)]


@each_form
def test_20_000_classes(form):
    logits = np.random.default_rng(1).normal(0, 3, 20_000)
    probabilities = softmax(logits, form=form)
    assert probabilities.sum(dtype=float) == pytest.approx(1, abs=1e-4)
    assert np.abs(probabilities - true_softmax(logits)).max() < 0.001


@each_form
@pytest.mark.parametrize("far", [-50, -1e9, -1e308, -np.inf])
def test_a_thousand_logits_far_outside_the_range_take_nothing(form, far):
    probabilities = softmax([0, 0] + [far] * 1000, form=form, expected_range=(-2, 2))
    assert probabilities.tolist() == [0.5, 0.5] + [0] * 1000


@each_form
def test_only_differences_matter(form):
    logits = np.array([0.5, -1.25, 2])
    far = softmax(logits + 1e6, form=form, expected_range=(-2, 2))
    assert far.tolist() == softmax(logits, form=form, expected_range=(-2, 2)).tolist()
    assert softmax([1e308, -1e308], form=form).tolist() == [1, 0]


@each_form
@pytest.mark.parametrize("bits", [3, 4, 6, 8, 12, 24])
def test_a_narrow_register_still_spans_the_expected_range(form, bits):
    logits, options = np.linspace(-2, 2, 9), {"register_bits": bits, "expected_range": (-2, 2)}
    step = SoftmaxCircuit.design(**options).step
    ratios = softmax(logits, form=form, **options) / true_softmax(logits)
    assert np.abs(np.log(ratios)).max() < step + 0.002


def test_the_ieee_form_keeps_tiny_probabilities():
    logits = np.array([0.0, -30, -60, -86])
    assert np.abs(softmax(logits, form="ieee754") / true_softmax(logits) - 1).max() < 0.002
    assert softmax(logits, form="shifted").tolist() == [1, 0, 0, 0]


def test_any_axis():
    logits = np.random.default_rng(2).normal(0, 3, (3, 4, 5))
    moved = softmax(logits.transpose(0, 2, 1)).transpose(0, 2, 1)
    assert np.array_equal(softmax(logits, axis=1), moved)


@pytest.mark.parametrize(
    ("logits", "options", "message"),
    [
        ([0, np.nan], {}, "NaN"),
        ([0, np.inf], {}, "infinity"),
        ([], {}, "at least one class"),
        ([0], {"axis": 1}, "lack axis 1"),
        ([0], {"method": "exact"}, "choose one of linear"),
        ([0], {"form": "double"}, "choose one of shifted"),
        ([0], {"register_bits": 1}, "2 to 24 bits"),
        ([0], {"register_bits": 25}, "2 to 24 bits"),
        ([0], {"expected_range": (1, 1)}, "minimum, maximum"),
    ],
)
def test_refusals(logits, options, message):
    with pytest.raises(Error, match=message):
        softmax(logits, **options)


@each_method
@each_form
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_codes_with_a_scale(method, form, dtype):
    codes = np.random.default_rng(3).integers(0, 256, (20, 100)).astype(dtype)
    error = softmax(codes, method, scale=0.1, form=form) - true_softmax(codes * 0.1)
    assert np.abs(error).max() < WORST_PROBABILITY_ERROR[method]


def test_codes_of_any_size_and_scale():
    assert softmax([2**62, 2**62 - 1, -(2**62)], scale=1e9, register_bits=24).tolist() == [1, 0, 0]
    with pytest.raises(Error, match="must be integers"):
        softmax([0.5, 1.0], scale=1)
