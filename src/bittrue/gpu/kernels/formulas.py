"""The formulas of `arith` that Triton can compile as they stand: those that use operators alone."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import triton.language as tl

from bittrue.arith import pieces, rounding, winograd
from bittrue.gpu.kernels.language import INTERPRETED, Operand, jit


def _shared(formula: Callable[..., Any]) -> Any:
    """The same source, with the constants and formulas that it names in Triton's terms."""
    names = {"__name__": formula.__module__, "tl": tl, "Lanes": tl.tensor}
    constant = int if INTERPRETED else tl.constexpr  # the interpreter cannot shift by one
    for name in formula.__code__.co_names:
        value = formula.__globals__[name]
        names[name] = _shared(value) if callable(value) else constant(value)
    return jit(FunctionType(formula.__code__, names))


scale = _shared(rounding.scale)
shift_half_even = _shared(rounding.shift_half_even)
shrink = _shared(winograd.shrink)
parabola = _shared(pieces.parabola)
blend = _shared(pieces.blend)


@jit
def clip(value: "Operand", low: "Operand", high: "Operand") -> "Operand":
    return tl.minimum(tl.maximum(value, low), high)
