"""Just enough over LLVM to write vector kernels as Python arithmetic."""

from bittrue.cpu.llvm.function import Function
from bittrue.cpu.llvm.text import Module
from bittrue.cpu.llvm.values import Index, Pointer, Value, interleaved, join, least, most

__all__ = [
    "Function",
    "Index",
    "Module",
    "Pointer",
    "Value",
    "interleaved",
    "join",
    "least",
    "most",
]
