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
MAGIC, MAGIC_BITS = tl.constexpr(rounding.MAGIC), tl.constexpr(rounding.MAGIC_BITS)
_LOAD_16, _LOAD_32 = (
    tl.constexpr(f"{{.reg .b64 p; mad.wide.s32 p, $2, {n // 8}, $1; ld.global.nc.s{n} $0, [p];}}")
    for n in (16, 32)
)
_SATURATE = tl.constexpr(
    "{.reg .b32 h; cvt.pack.sat.s8.s32.b32 h, $4, $3, 0; cvt.pack.sat.s8.s32.b32 $0, $2, $1, h;}"
)
_WIDEN = tl.constexpr("".join(f"prmt.b32 ${n}, $4, 0, {0x8880 + n * 0x1111};" for n in range(4)))
_INTERLEAVE = tl.constexpr(
    "{.reg .b32 p<4>; prmt.b32 p0, $4, $5, 0x5140; prmt.b32 p1, $4, $5, 0x7362;"
    "prmt.b32 p2, $6, $7, 0x5140; prmt.b32 p3, $6, $7, 0x7362;"
    "prmt.b32 $0, p0, p2, 0x5410; prmt.b32 $1, p0, p2, 0x7632;"
    "prmt.b32 $2, p1, p3, 0x5410; prmt.b32 $3, p1, p3, 0x7632;}"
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


@jit
def saturate(value: "Operand") -> "Operand":
    """From int32 to int8."""
    if INTERPRETED:
        codes = tl.minimum(tl.maximum(value, -128), 127).to(tl.int8)
    else:
        codes = tl.inline_asm_elementwise(_SATURATE, "=r,r,r,r,r", [value], tl.int8, True, 4)
    return codes


@jit
def interleave(a: "Operand", b: "Operand", c: "Operand", d: "Operand") -> "Operand":
    """Four int8 as the bytes of an int32, lowest first."""
    if INTERPRETED:
        quads = d.to(tl.int32) << 24 | (c.to(tl.int32) & 255) << 16
        quads |= (b.to(tl.int32) & 255) << 8 | a.to(tl.int32) & 255
    else:
        places: tl.constexpr = "=&r,=&r,=&r,=&r,r,r,r,r"
        quads = tl.inline_asm_elementwise(_INTERLEAVE, places, [a, b, c, d], tl.int32, True, 4)
    return quads


@jit
def add_dot(total: "Operand", quads: "Operand", factors: "Operand") -> "Operand":
    """Add the four products of two int32s' signed bytes."""
    if INTERPRETED:
        for n in tl.static_range(4):
            total += (quads >> 8 * n).to(tl.int8).to(tl.int32) * (factors >> 8 * n).to(tl.int8)
    else:
        dot: tl.constexpr = "dp4a.s32.s32 $0, $1, $2, $3;"
        operands = [quads, factors, total]
        total = tl.inline_asm_elementwise(dot, "=r,r,r,r", operands, tl.int32, True, 1)
    return total


@jit
def widen(codes: "Operand") -> "Operand":
    """As int32. LLVM would narrow a maximum of bytes again, at several times the cost."""
    if INTERPRETED or codes.dtype != tl.int8:
        values = codes.to(tl.int32)
    else:
        values = tl.inline_asm_elementwise(_WIDEN, "=&r,=&r,=&r,=&r,r", [codes], tl.int32, True, 4)
    return values
