"""Scaling an integer by `multiplier / 2^shift`, with one rounding."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from bittrue.arith.lanes import Array, Integers, Lanes, bit_length
from bittrue.errors import require, require_choice

Rounding = Literal["half_even", "half_up", "floor", "toward_zero", "double"]

MULTIPLIER_BITS = 24  # so that a multiplier is also a float32
LONGEST_SHIFT = 62
MAGIC, MAGIC_BITS = 1.5 * 2**23, 0x4B400000  # adding it leaves an integer in a float's low bits
DOUBLE_MAGIC, DOUBLE_MAGIC_BITS = 1.5 * 2**52, 0x4338 << 48
LARGEST_PRODUCT = 2**62 - 1  # leaves room in an int64 for the rounding's half


def split_multiplier(real: ArrayLike) -> tuple[Integers, Integers]:
    """The `M` below 2^24 and the `s` in 1..62 that bring `M / 2^s` nearest to a real."""
    reals = _checked_multiplier(real)
    exponent = np.frexp(reals * (1 + 2.0**-25))[1].astype(np.int64)  # as it is once rounded
    shift = np.minimum(MULTIPLIER_BITS - exponent, LONGEST_SHIFT).clip(1)
    largest = 2**MULTIPLIER_BITS - 1
    return np.rint(np.ldexp(reals, shift)).clip(-largest, largest).astype(np.int64), shift


def real_multiplier(multiplier: Array, shift: Array) -> Array:
    """`M / 2^s` as float64, which holds it exactly."""
    return np.ldexp(multiplier.astype(np.float64), -shift)


def split_q31(real: ArrayLike) -> tuple[Integers, Integers]:
    """A real as `M / 2^s` with the 31 bits that gemmlowp gives it, ties away from zero."""
    fraction, exponent = np.frexp(_checked_multiplier(real))
    multiplier = np.trunc(np.ldexp(fraction, 31) + np.copysign(0.5, fraction))
    return multiplier.astype(np.int64), 31 - exponent.astype(np.int64)


def _checked_multiplier(real: ArrayLike) -> Array:
    reals = np.asarray(real, np.float64)
    require(np.all(np.abs(reals) < 2**23 - 1), "a multiplier must be finite and below 2^23 - 1")
    return reals


def shift_half_even(value: Lanes, shift: Lanes) -> Lanes:
    """`value / 2^shift` to the nearest integer, ties to even. The shift is at least 1."""
    return (value + ((1 << (shift - 1)) - 1) + ((value >> shift) & 1)) >> shift


def shift_half_up(value: Lanes, shift: Lanes) -> Lanes:
    """`value / 2^shift` to the nearest integer, ties toward plus infinity."""
    return (value + ((1 << shift) >> 1)) >> shift


def scale(total: Lanes, multiplier: Lanes, shift: Lanes) -> Lanes:
    return shift_half_even(total * multiplier, shift)


def rescale(total: Lanes, multiplier: Lanes, shift: Lanes, rounding: str) -> Lanes:
    """`scale` with a choice of rounding, on arrays."""
    require_choice("rounding", rounding, get_args(Rounding))
    if rounding == "half_even":
        return scale(total, multiplier, shift)
    product = total * multiplier
    if rounding == "half_up":
        return shift_half_up(product, shift)
    if rounding == "floor":
        return product >> shift
    if rounding == "toward_zero":
        return np.sign(product) * (abs(product) >> shift)
    # gemmlowp's doubling high multiply by the Q31 multiplier drops as many bits as `multiplier`
    # has, ties upward. Its divide by a power of two drops the rest, ties away from zero.
    first = np.minimum(bit_length(abs(multiplier)), shift)
    high = shift_half_up(product, first)
    return np.sign(high) * shift_half_up(abs(high), shift - first)


def mean_multiplier(multiplier: Lanes, shift: Lanes, count: Lanes) -> tuple[Lanes, Lanes]:
    """The multiplier and shift that also divide by `count`. A power of two divides exactly."""
    extra = bit_length(count) - 1
    reciprocal = ((1 << (extra + MULTIPLIER_BITS)) + (count >> 1)) // count
    return shift_half_up(multiplier * reciprocal, MULTIPLIER_BITS), shift + extra


def float_form_is_exact(
    magnitude: Array, multiplier: Array, shift: Array, bits: int, clamps_bits: bool = False
) -> bool:
    """Whether `fma(float(sum), m, 1.5 * 2^23)` gives `scale`'s codes for sums up to `magnitude`.

    A sum must convert to float32 exactly, or saturate whichever way it rounds. The result must
    stay positive, so that its bits are ordered as integers. Past 2^22 they no longer count in
    ones, so there it must saturate. Neither matters where the float's bits are clamped at once.
    """
    real = real_multiplier(multiplier, shift)
    converts = (magnitude <= 2**24) | (real >= 2.0 ** (bits - 24))
    in_range = magnitude * real < (2**23 if bits <= 22 else 2**22)
    return bool(np.all(converts & (in_range | (clamps_bits and bits <= 22))))


def double_form_is_exact(magnitude: Array, multiplier: Array, shift: Array, bits: int = 32) -> bool:
    """Whether so many low bits of `fma(double(sum), m, 1.5 * 2^52)` are `scale`'s result.

    The bounds also leave room for a 16-bit zero point, and let that number convert a sum.
    """
    real = real_multiplier(multiplier, shift)
    return bool(np.all((magnitude < 2**51) & (magnitude * real < 2 ** (bits - 1) - 2**17)))
