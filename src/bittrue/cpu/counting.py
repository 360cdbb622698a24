"""Covering a total with blocks, in a plan or in registers."""

from typing import overload

from bittrue.cpu.llvm import Index


@overload
def ceil_divide(total: int, size: int) -> int: ...
@overload
def ceil_divide(total: Index, size: Index) -> Index: ...
def ceil_divide(total: Index, size: Index) -> Index:
    return (total + (size - 1)) // size


def round_up(total: int, size: int) -> int:
    return ceil_divide(total, size) * size


def vector_width(count: int) -> int:
    """The power of two that holds so many lanes. LLVM loads other widths piecemeal."""
    return 1 << (count - 1).bit_length()
