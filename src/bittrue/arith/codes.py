"""Between reals and codes: `real = scale * (code - zero_point)`."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bittrue.arith.lanes import Array
from bittrue.arith.rounding import rescale, split_multiplier, split_q31
from bittrue.errors import require


def code_range(dtype: DTypeLike) -> tuple[int, int]:
    kind = np.dtype(dtype)
    require(kind.kind in "iu", f"codes are integers, not {kind}")
    limits = np.iinfo(kind.str)
    return int(limits.min), int(limits.max)


def saturate(values: ArrayLike, dtype: DTypeLike) -> Array:
    """Convert whole numbers to `dtype`; those out of range become its nearest limit."""
    return np.asarray(np.clip(values, *code_range(dtype))).astype(dtype)


def as_integers(values: ArrayLike, what: str) -> Array:
    """An int64 array, or one of Python integers where a 24-bit factor could overflow that."""
    array = np.asarray(values)
    if array.dtype.kind not in "iu":
        given, array = array.dtype, np.asarray(values, object)  # NumPy makes floats of [2**63, -1]
        require(all(type(n) is int for n in array.flat), f"{what} must be integers, not {given}")
    largest = max(int(array.max(initial=0)), -int(array.min(initial=0)))
    return array.astype(np.int64 if largest < 2**38 else object)


def require_scales(scales: Array) -> None:
    require(np.all((scales > 0) & np.isfinite(scales)), "a scale must be positive and finite")


def in_steps(real: ArrayLike, scale: ArrayLike, offset: ArrayLike = 0) -> Array:
    """`real / scale + offset` in float32, rounded half to even, before any clamp."""
    reals, scales = np.asarray(real, np.float32), np.asarray(scale, np.float32)
    require(not np.isnan(reals).any(), "NaN has no code")
    require_scales(scales)
    with np.errstate(over="ignore"):
        steps = np.rint(reals / scales + np.asarray(offset, np.float32))
    return np.asarray(steps.clip(-(2.0**62), 2.0**62), np.int64)


def quantize(
    real: ArrayLike, scale: ArrayLike, zero_point: ArrayLike = 0, dtype: DTypeLike = np.int8
) -> Array:
    """Divide in float32, round half to even, add the zero point, saturate."""
    return saturate(in_steps(real, scale) + as_integers(zero_point, "zero points"), dtype)


def dequantize(codes: ArrayLike, scale: ArrayLike, zero_point: ArrayLike = 0) -> Array:
    """Subtract the zero point, convert to float32, multiply in float32."""
    centred = as_integers(codes, "codes") - as_integers(zero_point, "zero points")
    with np.errstate(over="ignore"):
        return np.asarray(np.asarray(centred).astype(np.float32) * np.asarray(scale, np.float32))


def requantize(
    acc: ArrayLike,
    multiplier: ArrayLike,
    zero_point: ArrayLike = 0,
    dtype: DTypeLike = np.int8,
    rounding: str = "half_even",
) -> Array:
    """Scale sums by a multiplier of 24 bits, round, add the zero point, saturate.

    Args:
        rounding: "half_even", "half_up", "floor", "toward_zero", or "double" for gemmlowp's two
            roundings and its multiplier of 31 bits.
    """
    totals = as_integers(acc, "sums")
    split, kind = (split_q31, object) if rounding == "double" else (split_multiplier, totals.dtype)
    # The extra axis keeps a lone Python integer in an array, out of NumPy's scalar types.
    sums, factor, shift = (
        np.expand_dims(part, -1).astype(kind) for part in (totals, *split(multiplier))
    )
    zero = np.expand_dims(as_integers(zero_point, "zero points"), -1)
    return saturate(rescale(sums, factor, shift, rounding) + zero, dtype)[..., 0]
