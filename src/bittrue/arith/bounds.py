"""How large a sum can get, and how many bits hold it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array, Integers
from bittrue.errors import require


def signed_bits(magnitude: int) -> int:
    """The least two's-complement width whose positive maximum covers `magnitude`."""
    return int(magnitude).bit_length() + 1


def centred_magnitude(dtype: DTypeLike, zero_point: int = 0) -> int:
    """The largest `|code - zero_point|`."""
    return max(abs(limit - int(zero_point)) for limit in code_range(dtype))


def accumulator_bits(terms: int, a: int, b: int, bias: int = 0) -> int:
    """The width that holds a bias and `terms` products of magnitudes up to `a` and `b`."""
    require(min(terms, a, b) >= 0, "terms, a and b are a count and two magnitudes, never negative")
    return signed_bits(int(terms) * int(a) * int(b) + abs(int(bias)))


@dataclass(frozen=True, eq=False)
class Interval:
    """The least and greatest value in each lane. The graph's limits keep both within int64."""

    low: Integers
    high: Integers

    __array_ufunc__ = None  # so that `array * interval` comes here

    @classmethod
    def of_codes(cls, dtype: DTypeLike, zero_point: ArrayLike) -> "Interval":
        """The range of `code - zero_point`."""
        low, high = code_range(dtype)
        zero = np.asarray(zero_point, np.int64)
        return cls(low - zero, high - zero)

    def __add__(self, other: "Interval | Array | int") -> "Interval":
        if isinstance(other, Interval):
            return Interval(self.low + other.low, self.high + other.high)
        return Interval(self.low + other, self.high + other)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, factor: Array | int) -> "Interval":
        ends = self.low * factor, self.high * factor
        return Interval(np.minimum(*ends), np.maximum(*ends))

    def times(self, other: "Interval") -> "Interval":
        by_low, by_high = self * other.low, self * other.high
        return Interval(np.minimum(by_low.low, by_high.low), np.maximum(by_low.high, by_high.high))

    def __rshift__(self, shift: int) -> "Interval":
        return Interval(self.low >> shift, self.high >> shift)

    def clip(self, low: int, high: int) -> "Interval":
        return Interval(self.low.clip(low, high), self.high.clip(low, high))

    @property
    def magnitude(self) -> Integers:
        return np.maximum(-self.low, self.high)

    @property
    def bits(self) -> int:
        """The width that holds every lane."""
        return signed_bits(int(self.magnitude.max()))


def dot_range(weights: Array, operand: Interval) -> Interval:
    """Each output's exact range, for weights [outputs, inputs, ...] and a range for each input.

    Where each input's range includes zero, so does each term's, and the result covers every
    partial sum in any order.
    """
    outputs, inputs = weights.shape[:2]
    low, high = (
        np.broadcast_to(end, inputs).astype(np.float64) for end in (operand.low, operand.high)
    )
    rows = max(1, (1 << 16) // weights[0].size)  # keeps the float copies in cache
    middle, width = (np.repeat(ends, weights[0, 0].size) for ends in (high + low, high - low))
    centres, spreads = [], []
    for first in range(0, outputs, rows):
        part = weights[first : first + rows].astype(np.float64)  # exact: every sum is below 2^53
        part = part.reshape(len(part), -1)
        centres.append(part @ middle)
        spreads.append(np.abs(part, out=part) @ width)
    centre, spread = (np.concatenate(parts).astype(np.int64) for parts in (centres, spreads))
    return Interval((centre - spread) // 2, (centre + spread) // 2)
