"""Adding and multiplying quantized values, each with one rounding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bittrue.arith.codes import as_integers, requantize, require_scales, saturate
from bittrue.arith.lanes import Array
from bittrue.arith.rounding import rescale, split_multiplier
from bittrue.errors import Error, require


class Quantized(NamedTuple):
    """`real = scale * (codes - zero_point)`. A plain tuple of two or three serves as well."""

    codes: ArrayLike
    scale: ArrayLike
    zero_point: ArrayLike = 0


Operand = tuple[ArrayLike, ArrayLike] | tuple[ArrayLike, ArrayLike, ArrayLike]


def add(
    a: Operand,
    b: Operand,
    scale: ArrayLike,
    zero_point: ArrayLike = 0,
    dtype: DTypeLike = np.int8,
    rounding: str = "half_even",
) -> Quantized:
    """`a + b` at a new scale. The larger multiplier has 24 bits, and the other shares its shift."""
    (first, first_scale), (second, second_scale) = _centred(a, b)
    ratios = first_scale / _checked_scale(scale), second_scale / _checked_scale(scale)
    _, shift = split_multiplier(np.maximum(*ratios))
    to_first, to_second = (np.rint(np.ldexp(ratio, shift)).astype(np.int64) for ratio in ratios)
    rounded = rescale(first * to_first + second * to_second, np.int64(1), shift, rounding)
    codes = saturate(rounded + as_integers(zero_point, "zero points"), dtype)
    return Quantized(codes, scale, zero_point)


def multiply(
    a: Operand,
    b: Operand,
    scale: ArrayLike,
    zero_point: ArrayLike = 0,
    dtype: DTypeLike = np.int8,
    rounding: str = "half_even",
) -> Quantized:
    """`a * b` at a new scale: the exact product of the centred codes, requantized."""
    (first, first_scale), (second, second_scale) = _centred(a, b)
    multiplier = first_scale * second_scale / _checked_scale(scale)
    codes = requantize(first * second, multiplier, zero_point, dtype, rounding)
    return Quantized(codes, scale, zero_point)


def _centred(*operands: Operand) -> list[tuple[Array, Array]]:
    pairs = []
    for operand in operands:
        valid = isinstance(operand, tuple) and len(operand) in (2, 3)
        require(valid, "an operand is (codes, scale) or (codes, scale, zero point)")
        codes, scale, zero_point = Quantized(*operand)
        centred = np.asarray(as_integers(codes, "codes") - as_integers(zero_point, "zero points"))
        require(np.all(np.abs(centred) < 2**16), "codes have at most 16 bits")
        pairs.append((centred, _checked_scale(scale)))
    shapes = [part.shape for pair in pairs for part in pair]
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise Error(f"codes and scales of shapes {shapes} do not broadcast") from None
    return pairs


def _checked_scale(scale: ArrayLike) -> Array:
    scales = np.asarray(scale, np.float64)
    require_scales(scales)
    return scales
