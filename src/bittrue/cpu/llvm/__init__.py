"""Just enough over llvmlite to write vector kernels as Python arithmetic."""

from bittrue.cpu.llvm.function import Function, Module
from bittrue.cpu.llvm.values import Index, Pointer, Value, join, least, most

__all__ = ["Function", "Index", "Module", "Pointer", "Value", "join", "least", "most"]
