"""Summing in a register that may be too narrow."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from bittrue.arith.codes import as_integers
from bittrue.arith.lanes import Array, Lanes
from bittrue.errors import require, require_choice

Overflow = Literal["wrap", "saturate"]


@dataclass(frozen=True)
class Accumulator:
    """A two's-complement register. Each addition is exact, and its result is then narrowed."""

    bits: int
    overflow: str = "wrap"

    def __post_init__(self) -> None:
        valid = isinstance(self.bits, Integral) and 2 <= self.bits <= 64
        require(valid, f"an accumulator has 2 to 64 bits, not {self.bits!r}")
        require_choice("overflow", self.overflow, get_args(Overflow))

    def narrow(self, exact: Lanes) -> Lanes:
        sign = int(self.bits) - 1
        low, high = -(1 << sign), (1 << sign) - 1
        if self.overflow == "saturate":
            return exact.clip(low, high)
        return (exact & high) + ((exact >> sign) & 1) * low

    def sum(self, terms: Iterable[Lanes]) -> Lanes:
        total = 0
        for term in terms:
            total = self.narrow(term + total)
        return total

    def product(self, weights: Array, operands: Array, start: Array) -> Array:
        """`start + weights @ operands`, one term at a time. `start` is int64, and already fits."""
        total = start
        for k in range(weights.shape[-1]):
            term = weights[..., :, k, None].astype(np.int64) * operands[..., None, k, :]
            total = self.narrow(total + term)
        return total


def accumulate(terms: ArrayLike, bits: int, overflow: str = "wrap", axis: int = -1) -> Array:
    """Add the terms along an axis, first to last, in a register of `bits` that starts at zero."""
    register, values = Accumulator(bits, overflow), as_integers(terms, "terms")
    require(-values.ndim <= axis < values.ndim, f"terms of shape {values.shape} lack axis {axis}")
    # The extra axis keeps a lone Python integer in an array, out of NumPy's scalar types.
    rows = np.moveaxis(values, axis, 0)[..., None]
    return np.asarray(np.zeros(rows.shape[1:], np.int64) + register.sum(rows), np.int64)[..., 0]
