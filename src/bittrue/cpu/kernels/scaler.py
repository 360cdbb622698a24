"""Multiplying sums by each channel's `multiplier / 2^shift`."""

from collections.abc import Callable
from dataclasses import dataclass

from bittrue.arith import rounding
from bittrue.arith.rounding import MAGIC, MAGIC_BITS
from bittrue.cpu.kernels.kernel import Place
from bittrue.cpu.llvm import Index, Value
from bittrue.cpu.llvm.bundle import Bundle

# For each of a bundle's registers, its channels' entries of a table, in a type.
Constants = Callable[[Place, str], Bundle]


def per_channel(table: Place, first: Index, lanes: int, dtype: str = "int32") -> Value:
    """Some channels' entries of a table of 32-bit values, widened to `dtype`."""
    stored = "float32" if dtype == "float32" else "int32"
    loaded: Value = table.entries(first, stored, lanes)
    return loaded.to(dtype)


@dataclass(frozen=True)
class Scaler:
    """Each channel's multiplier and shift; or one float for both, where that is proven equal."""

    multiplier: Place
    shift: Place | None
    may_turn_negative: bool = False  # the float, whose bits would then be out of order

    def load(self, first: Index, lanes: int) -> tuple[Value, Value]:
        multiplier, shift = (
            per_channel(t, first, lanes, "int64") for t in (self.multiplier, self.shift)
        )
        return multiplier, shift

    def apply(self, sums: Bundle, constants: Constants, zero: Bundle | int) -> Bundle:
        """Round the products and add `zero`: in int32 for the float form, else in int64."""
        if self.shift is not None:
            multiplier, shift = (
                constants(table, "int64") for table in (self.multiplier, self.shift)
            )
            scaled: Bundle = rounding.scale(sums.to("int64"), multiplier, shift)
            return scaled + (zero.to("int64") if isinstance(zero, Bundle) else zero)
        factor = constants(self.multiplier, "float32")
        rounded = sums.to("float32").map(Value.overloaded, "llvm.fma", factor, MAGIC)
        bits = rounded.view("int32")
        return (bits.clip(0, None) if self.may_turn_negative else bits) + (zero - MAGIC_BITS)
