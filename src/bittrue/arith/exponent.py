"""Softmax without an exponential: `e^-d = 2^-n * 2^-f`, a shift and a short polynomial."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from bittrue.arith.codes import as_integers, dequantize, quantize, requantize, require_scales
from bittrue.arith.lanes import Array, Lanes, bit_length
from bittrue.errors import require, require_choice

Method = Literal["linear", "quadratic", "chords"]
Form = Literal["shifted", "ieee754"]

FRACTION_BITS = 28  # of the exponent; the quadratic's exact numerator then just fits an int64
TERM_BITS = 30  # fraction bits of a term and of a probability
RECIPROCAL_BITS = 32
LN2 = 0.6931471805599453
HALVINGS = {"shifted": TERM_BITS + 1, "ieee754": 126}  # after which a term is zero

# 2^(-k/8) with 30 fraction bits, by three square roots.
KNOTS = tuple(math.isqrt(math.isqrt(math.isqrt(1 << (8 * TERM_BITS - k)))) for k in range(9))
PIECE_BITS = FRACTION_BITS - 3


@dataclass(frozen=True)
class SoftmaxCircuit:
    """The constants of one integer softmax. Every method works on 64-bit lanes."""

    method: Method
    form: Form
    register_bits: int
    log2e: int  # one step of the register, divided by ln 2, with 28 fraction bits

    def __post_init__(self) -> None:
        require_choice("softmax", self.method, get_args(Method))
        require(1 <= self.log2e < 2**36, "the softmax's step is out of range")
        _check_register(self.form, self.register_bits)

    @classmethod
    def design(
        cls,
        method: Method = "chords",
        form: Form = "shifted",
        register_bits: int = 16,
        expected_range: tuple[float, float] | None = None,
    ) -> "SoftmaxCircuit":
        """Spread the register over the logits' expected range, or as far as terms are not zero."""
        _check_register(form, register_bits)
        halvings: float = HALVINGS[form]
        if expected_range is not None:
            low, high = expected_range
            require(low < high, f"the expected range {expected_range} must be (minimum, maximum)")
            halvings = min(halvings, (high - low) / LN2)
        steps = max(2**register_bits - 3, 1)  # the top value means "saturated"; one is for rounding
        return cls(method, form, register_bits, math.ceil(halvings * 2**FRACTION_BITS / steps))

    @property
    def step(self) -> float:
        """The difference of two logits that one step of the register stands for."""
        return self.log2e * LN2 / (1 << FRACTION_BITS)

    @property
    def numerator(self) -> str:
        """The one register that `probability` reads. It fits an int32."""
        return "term" if self.form == "shifted" else "float_term"

    def registers(self, distance: Lanes) -> dict[str, Lanes]:
        """Each stage for a logit that lies `distance` steps below the greatest."""
        top = 2**self.register_bits - 1
        difference = distance.clip(None, top)
        exponent = difference * self.log2e
        whole, fraction = exponent >> FRACTION_BITS, exponent & (2**FRACTION_BITS - 1)
        # A saturated register gives zero: else a thousand far logits would outweigh a near one.
        power = self._power(fraction) * (top - difference).clip(None, 1)
        term = power >> whole.clip(None, TERM_BITS + 1)
        stages = {"difference": difference, "whole": whole, "fraction": fraction, "power": power}
        if self.form == "ieee754":
            stages["float_term"] = _float_bits(power >> (TERM_BITS - 24), 126 - whole)
        return stages | {"term": term}

    def reciprocal(self, total: Lanes) -> Lanes:
        """One over the terms' sum, which is at least 1: the greatest logit's term."""
        return (1 << (TERM_BITS + RECIPROCAL_BITS)) // total

    def probability(self, registers: dict[str, Lanes], reciprocal: Lanes) -> Lanes:
        """An integer with 30 fraction bits, or the bits of a float32."""
        if self.form == "shifted":
            return (registers["term"] * reciprocal) >> RECIPROCAL_BITS
        field, mantissa = registers["float_term"] >> 23, registers["float_term"] & (2**23 - 1)
        product = (mantissa + 2**23) * reciprocal
        excess = bit_length(product) - 24
        return _float_bits(product >> excess, field + excess - RECIPROCAL_BITS)

    def trace(self, logits: Array, axis: int = -1) -> dict[str, Array]:
        """Every register, for integer logits that count steps."""
        logits = logits.astype(np.int64)
        stages = self.registers(logits.max(axis, keepdims=True) - logits)
        total = stages["term"].sum(axis, keepdims=True)
        reciprocal = self.reciprocal(total)
        probability = self.probability(stages, reciprocal)
        return stages | {"total": total, "reciprocal": reciprocal, "probability": probability}

    def _power(self, f: Lanes) -> Lanes:
        """About `2^-f`. Evaluated exactly and shifted once, so that it never rises with `f`."""
        one = 1 << FRACTION_BITS
        if self.method == "linear":
            return (2 * one - f) << (TERM_BITS - FRACTION_BITS - 1)
        if self.method == "quadratic":
            return (64 * one * one - (43 * one - f * 11) * f) >> (2 * FRACTION_BITS + 6 - TERM_BITS)
        highest = None  # the curve is convex, so the right chord is the highest
        for k in range(8):
            chord = (KNOTS[k] << PIECE_BITS) - (f - (k << PIECE_BITS)) * (KNOTS[k] - KNOTS[k + 1])
            highest = chord if highest is None else chord.clip(highest, None)
        assert highest is not None
        return highest >> PIECE_BITS


def _check_register(form: str, bits: int) -> None:
    require_choice("the softmax's form", form, get_args(Form))
    require(2 <= bits <= 24, f"the softmax's register has 2 to 24 bits, not {bits}")


def _float_bits(significand: Lanes, field: Lanes) -> Lanes:
    """A float32's bits; zero if either part is. A significand of 2^24 carries into the field."""
    bits = ((field - 1) << 23) + significand
    return bits * field.clip(0, 1) * significand.clip(0, 1)


def _check_axis(values: Array, axis: int) -> None:
    require(-values.ndim <= axis < values.ndim, f"logits of shape {values.shape} lack axis {axis}")
    require(values.shape[axis] > 0, "softmax needs at least one class")


def below_greatest(logits: ArrayLike, axis: int = -1) -> Array:
    """Float logits less their maximum, so that no size of logit saturates the input's codes."""
    values = np.asarray(logits, np.float64)
    _check_axis(values, axis)
    greatest = values.max(axis, keepdims=True)
    require(np.isfinite(greatest).all(), "the logits hold NaN or infinity")
    with np.errstate(over="ignore"):
        return np.asarray((values - greatest).clip(-1e6, 0), np.float32)


def softmax_registers(
    logits: ArrayLike,
    method: Method = "chords",
    *,
    scale: float | None = None,
    axis: int = -1,
    form: Form = "shifted",
    register_bits: int = 16,
    expected_range: tuple[float, float] | None = None,
) -> dict[str, Array]:
    """Each register of `softmax` by name, from `difference` to `probability`."""
    circuit = SoftmaxCircuit.design(method, form, register_bits, expected_range)
    if scale is None:
        steps = quantize(below_greatest(logits, axis), circuit.step, dtype=np.int32)
    else:
        require(np.ndim(scale) == 0, "softmax takes one scale for all codes")
        require_scales(np.asarray(scale))
        codes = as_integers(logits, "logits with a scale")
        _check_axis(codes, axis)
        # At a greater multiplier, a difference of 1 saturates the register just the same.
        multiplier = min(scale / circuit.step, 2**register_bits)
        below = codes - codes.max(axis, keepdims=True)
        steps = requantize(below * 4, multiplier / 4, dtype=np.int32)  # multipliers end at 2^23
    return circuit.trace(steps, axis)


def softmax(
    logits: ArrayLike,
    method: Method = "chords",
    *,
    scale: float | None = None,
    axis: int = -1,
    form: Form = "shifted",
    register_bits: int = 16,
    expected_range: tuple[float, float] | None = None,
) -> Array:
    """Logits to float32 probabilities, with integers inside.

    With a `scale`, the logits are integer codes. Their zero point cancels.
    """
    probability = softmax_registers(
        logits,
        method,
        scale=scale,
        axis=axis,
        form=form,
        register_bits=register_bits,
        expected_range=expected_range,
    )["probability"].astype(np.int32)
    if form == "ieee754":
        return probability.view(np.float32)
    return dequantize(probability, 2.0**-TERM_BITS)
