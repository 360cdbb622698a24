"""The few things that differ by architecture outside the kernels' vector instructions."""

from collections.abc import Iterator

from bittrue.cpu.llvm.function import Function
from bittrue.cpu.llvm.text import type_of
from bittrue.cpu.llvm.values import Value, call, call_void

DEFAULT_MXCSR = 0x1F80  # round to nearest, keep subnormals, trap nothing
YIELD_HINT = 1


def _is_x86(f: Function) -> bool:
    return f.builder.module.triple.startswith("x86_64")


def _is_arm64(f: Function) -> bool:
    return f.builder.module.triple.startswith(("aarch64", "arm64"))


def pause(f: Function) -> None:
    if _is_x86(f):
        call_void(f.builder, "llvm.x86.sse2.pause")
    elif _is_arm64(f):
        call_void(f.builder, "llvm.aarch64.hint", f.constant(YIELD_HINT, "int32"))


def default_rounding(f: Function) -> Iterator[None]:
    """A body that no other library's floating-point mode reaches."""
    if _is_x86(f):
        theirs, ours = f.local(4), f.local(4)
        ours.store(f.constant(DEFAULT_MXCSR, "int32"))
        call_void(f.builder, "llvm.x86.sse.stmxcsr", theirs)
        call_void(f.builder, "llvm.x86.sse.ldmxcsr", ours)
        yield
        call_void(f.builder, "llvm.x86.sse.ldmxcsr", theirs)
    elif _is_arm64(f):
        mode = call(f.builder, "llvm.aarch64.get.fpcr", type_of("int64"))
        call_void(f.builder, "llvm.aarch64.set.fpcr", f.constant(0))
        yield
        call_void(f.builder, "llvm.aarch64.set.fpcr", mode)
    else:
        yield


def clock(f: Function) -> Value:
    """Ticks at some steady rate."""
    return call(f.builder, "llvm.readcyclecounter", type_of("int64"))
