"""The few things that differ by architecture outside the kernels' vector instructions."""

from collections.abc import Iterator

from llvmlite import ir

from bittrue.cpu.llvm.function import Function
from bittrue.cpu.llvm.values import INT64, call

DEFAULT_MXCSR = 0x1F80  # round to nearest, keep subnormals, trap nothing
YIELD_HINT = 1


def _is_x86(f: Function) -> bool:
    return bool(f.builder.module.triple.startswith("x86_64"))


def _is_arm64(f: Function) -> bool:
    return bool(f.builder.module.triple.startswith(("aarch64", "arm64")))


def pause(f: Function) -> None:
    if _is_x86(f):
        call(f.builder, "llvm.x86.sse2.pause", ir.VoidType())
    elif _is_arm64(f):
        call(f.builder, "llvm.aarch64.hint", ir.VoidType(), f.constant(YIELD_HINT, "int32").raw)


def default_rounding(f: Function) -> Iterator[None]:
    """A body that no other library's floating-point mode reaches."""
    if _is_x86(f):
        theirs, ours = f.local(4), f.local(4)
        ours.store(f.constant(DEFAULT_MXCSR, "int32"))
        call(f.builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), theirs.raw)
        call(f.builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), ours.raw)
        yield
        call(f.builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), theirs.raw)
    elif _is_arm64(f):
        mode = call(f.builder, "llvm.aarch64.get.fpcr", INT64)
        call(f.builder, "llvm.aarch64.set.fpcr", ir.VoidType(), f.constant(0).raw)
        yield
        call(f.builder, "llvm.aarch64.set.fpcr", ir.VoidType(), mode)
    else:
        yield
