"""The inner loop that direct and Winograd convolution share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bittrue.cpu.isa import DEPTH
from bittrue.cpu.kernels.kernel import Frame
from bittrue.cpu.llvm import Index, Pointer, Value

LINE = 64
UNROLLED_STEPS = 8  # a run this short is not worth a loop

Rows = tuple[Pointer, Sequence[int]]  # an address, and each row's offset from it


@dataclass(frozen=True)
class Blocking:
    """A register tile, and how the weights stream past it."""

    rows: int  # pixels or Winograd tiles
    vectors: int  # registers of sums for each
    prefetch_lines: int  # in each pass of the inner loop
    prefetch_rate: Index  # bytes by which each step moves the prefetch on
    lead: int  # bytes by which the prefetch runs ahead of the weights in use

    def accumulate(
        self,
        f: Frame,
        sums: list[Value],
        dtype: str,
        rows: Rows,
        weights: Pointer,
        steps: int,
        ahead: Pointer,
        fold: int = 1,
    ) -> None:
        """Add the products of `steps` steps."""
        start, offsets = rows
        step_bytes = len(sums) // len(offsets) * f.isa.lanes * DEPTH
        isa, operand = f.isa.for_operand(dtype), "uint8" if dtype == "uint16" else dtype
        isa, size = replace(isa, fold=fold), isa.steps_together
        for step, count in unrolled(steps, size, UNROLLED_STEPS) or f.blocks(steps, size, sums):
            here = start + step * (DEPTH * fold * np.dtype(operand).itemsize)
            self.prefetch(ahead, step)
            pointers = [here + offset for offset in offsets]
            isa.accumulate_steps(sums, pointers, operand, weights + step * step_bytes, count)

    def prefetch(self, ahead: Pointer, step: Index) -> None:
        for line in range(self.prefetch_lines):
            (ahead + (step * self.prefetch_rate + line * LINE)).prefetch(is_due=self.rows == 1)


def unrolled(steps: Index, size: int, most: int) -> list[tuple[Index, int]]:
    """Each block's first step and count, or none if so many are better taken in a loop."""
    if isinstance(steps, Value) or steps > most:
        return []
    return [(first, min(size, steps - first)) for first in range(0, steps, size)]


def output_blocks(f: Frame, block: Index, channels: int, size: int) -> Iterator[int]:
    """The channels in a block: `size`, and in code of its own the fewer of the last."""
    whole, rest = channels // size, channels % size
    if whole != 0:
        for _ in f.when(not rest or block < whole):
            yield size
    if rest:
        for _ in f.when(whole == 0 or block > whole - 1):
            yield rest


def room_left(total: Index, first: Index, size: int) -> Index:
    """What remains from `first` on; plainly `size` where that divides the total."""
    return size if isinstance(total, int) and total % size == 0 else total - first
