"""Multiplying sums by each channel's `multiplier / 2^shift`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from bittrue.arith import rounding
from bittrue.arith.rounding import DOUBLE_MAGIC, DOUBLE_MAGIC_BITS, MAGIC, MAGIC_BITS
from bittrue.cpu.kernels.kernel import Place
from bittrue.cpu.llvm import Index, Value
from bittrue.cpu.llvm.bundle import Bundle

# For each of a bundle's registers, its channels' entries of a table, in a type.
Constants = Callable[[Place, str], Bundle]


def per_channel(table: Place, first: Index, lanes: int, dtype: str = "int32") -> Value:
    """Some channels' entries of a table of floats, or of int32s widened to `dtype`."""
    stored = dtype if dtype.startswith("float") else "int32"
    loaded: Value = table.entries(first, stored, lanes)
    return loaded.to(dtype)


class Scaler(Protocol):
    def apply(self, sums: Bundle, constants: Constants, zero: Bundle | int) -> Bundle:
        """Round the products and add `zero`."""


@dataclass(frozen=True)
class IntegerScaler:
    """The definition, in int64. The float forms serve where they are proven equal to it."""

    multiplier: Place
    shift: Place

    def apply(self, sums: Bundle, constants: Constants, zero: Bundle | int) -> Bundle:
        multiplier, shift = (constants(table, "int64") for table in (self.multiplier, self.shift))
        scaled: Bundle = rounding.scale(sums.to("int64"), multiplier, shift)
        return scaled + (zero.to("int64") if isinstance(zero, Bundle) else zero)


@dataclass(frozen=True)
class FloatScaler:
    factor: Place
    may_turn_negative: bool  # the float, whose bits would then be out of order
    in_low_word: bool = False  # whether each result is left as the low half of those bits

    def apply(self, sums: Bundle, constants: Constants, zero: Bundle | int) -> Bundle:
        factor = constants(self.factor, "float32")
        bits = sums.to("float32").map(Value.overloaded, "llvm.fma", factor, MAGIC).view("int32")
        if self.in_low_word:
            return bits
        return (bits.clip(0, None) if self.may_turn_negative else bits) + (zero - MAGIC_BITS)


@dataclass(frozen=True)
class DoubleScaler:
    factor: Place

    @staticmethod
    def with_excess(sums: Value, factor: Value) -> Value:
        """The rounded product plus `DOUBLE_MAGIC`, as a double."""
        if sums.dtype == "int64":  # AVX2 has no instruction that converts these
            sums = (sums + DOUBLE_MAGIC_BITS).view("float64") - DOUBLE_MAGIC
        return sums.to("float64").overloaded("llvm.fma", factor, DOUBLE_MAGIC)

    @classmethod
    def scale(cls, sums: Value, factor: Value) -> Value:
        return cls.with_excess(sums, factor).view("int64").to("int32")

    def apply(self, sums: Bundle, constants: Constants, zero: Bundle | int) -> Bundle:
        return sums.map(self.scale, constants(self.factor, "float64")) + zero


@dataclass(frozen=True)
class OffsetScaler:
    """Another scaler, from some entry of its tables on."""

    scaler: Scaler
    skipped: Index

    def apply(self, sums: Bundle, constants: Constants, zero: Bundle | int) -> Bundle:
        def later(table: Place, dtype: str) -> Bundle:
            return constants(table + self.skipped * (8 if dtype == "float64" else 4), dtype)

        return self.scaler.apply(sums, later, zero)


@dataclass(frozen=True)
class DividingScaler:
    """For a mean whose count is known only when it runs."""

    scaler: IntegerScaler
    count: Value

    def apply(self, sums: Bundle, constants: Constants, zero: Bundle | int) -> Bundle:
        tables = self.scaler.multiplier, self.scaler.shift
        multiplier, shift = (constants(table, "int64") for table in tables)
        divided = rounding.mean_multiplier(multiplier, shift, self.count)
        return self.scaler.apply(sums, lambda table, _: divided[tables.index(table)], zero)
