"""The circuit that the reference stands for: the stored model's own, or a cheaper one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import get_args

from bittrue.arith.accumulator import Accumulator, Overflow
from bittrue.arith.lanes import Array
from bittrue.arith.rounding import Rounding, rescale
from bittrue.errors import require, require_choice

NarrowProduct = Callable[[Accumulator, Array, Array, Array], Array]


@dataclass(frozen=True)
class Arithmetic:
    """Every evaluator gets one. The defaults give the stored model's bits.

    Attributes:
        accumulator_bits: The width of convolutions' and dense layers' sums; None is wide enough.
        narrow_product: `Accumulator.product`, or faster code that gives the same integers.
    """

    accumulator_bits: int | None = None
    overflow: str = "wrap"
    rounding: str = "half_even"
    narrow_product: NarrowProduct = field(default=Accumulator.product, compare=False, repr=False)

    def __post_init__(self) -> None:
        require_choice("overflow", self.overflow, get_args(Overflow))
        require_choice("rounding", self.rounding, get_args(Rounding))
        require(
            self.accumulator or self.overflow == "wrap",
            "a wide accumulator never saturates; give accumulator_bits (--accumulator-bits) too",
        )

    @property
    def accumulator(self) -> Accumulator | None:
        bits = self.accumulator_bits
        return None if bits is None else Accumulator(bits, self.overflow)

    @property
    def is_stored(self) -> bool:
        return self.accumulator_bits is None and self.rounding == "half_even"

    def scale(self, sums: Array, multiplier: Array, shift: Array) -> Array:
        """`sums * multiplier / 2^shift`, rounded."""
        scaled: Array = rescale(
            sums, multiplier.astype("int64"), shift.astype("int64"), self.rounding
        )
        return scaled


STORED = Arithmetic()
