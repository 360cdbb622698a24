"""Triton's names with types, and the instructions that need a twin in its interpreter."""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait
from triton.language.target_info import cuda_capability_geq

from bittrue.arith import rounding

type Operand = Any  # a block, scalar, pointer or None; quoted, or Triton would evaluate it

jit: Callable[[Callable[..., Any]], Any] = triton.jit
# A kernel with several tiles takes a `size_class`, and they are timed once for each.
tunable: Callable[[Callable[..., Any]], Any] = triton.jit(do_not_specialize=["size_class"])

INTERPRETED = tl.constexpr(bool(triton.knobs.runtime.interpret))
MAGIC = tl.constexpr(rounding.MAGIC)
_LOAD_16, _LOAD_32 = (
    tl.constexpr(f"{{.reg .b64 p; mad.wide.s32 p, $2, {n // 8}, $1; ld.global.nc.s{n} $0, [p];}}")
    for n in (16, 32)
)


def starts_early() -> bool:
    """Whether this GPU can start a kernel while the one before it runs."""
    return not INTERPRETED and bool(cuda_capability_geq(9))


@jit
def await_maps() -> None:
    """Let the next kernel start, and wait for the last. No kernel touches a map before this."""
    if not INTERPRETED and cuda_capability_geq(9):
        gdc_launch_dependents()
        gdc_wait()


@jit
def nearest_whole(value: "Operand") -> "Operand":
    """Of a float64 below 2^51, ties to even."""
    return (value + 1.5 * 2.0**52) - 1.5 * 2.0**52


@jit
def float_form(sums: "Operand", multiplier: "Operand") -> "Operand":
    """The bits of `fma(float(sum), multiplier, MAGIC)`. The interpreter would round twice."""
    reals = sums.to(tl.float32)
    if INTERPRETED:
        rounded = nearest_whole(reals.to(tl.float64) * multiplier.to(tl.float64)) + MAGIC
    else:
        rounded = tl.fma(reals, multiplier, MAGIC)
    return rounded.to(tl.float32).to(tl.int32, bitcast=True)


@jit
def look_up(table: "Operand", index: "Operand") -> "Operand":
    """Entries as int32. `tl.load` would first move each address to another thread."""
    if INTERPRETED:
        values = tl.load(table + index).to(tl.int32)
    else:
        load: tl.constexpr = _LOAD_16 if table.dtype.element_ty == tl.int16 else _LOAD_32
        operands = [table.to(tl.int64), index]
        values = tl.inline_asm_elementwise(load, "=r,l,r", operands, tl.int32, True, 1)
    return values
