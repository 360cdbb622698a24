"""Rows of cells. A cell is adjacent pixels of one channel in a lane, ready for a dot product."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched, product

import numpy as np

from bittrue.cpu.counting import ceil_divide, round_up
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Place
from bittrue.cpu.kernels.scaler import per_channel
from bittrue.cpu.llvm import Index, Pointer, Value, interleaved
from bittrue.cpu.llvm.bundle import Bundle

CELL_BYTES = 4

Taps = tuple[int | None, ...]  # for each place in a cell, the kernel column that it meets


@dataclass(frozen=True)
class Reach:
    """A window along one axis."""

    kernel: int
    stride: int
    before: int

    def reads(self, output: int, size: int) -> list[tuple[int, Taps]]:
        """The first column of each cell that an output's sum takes, and the taps there.

        Two halves make one where that saves a product. Each column keeps its place in it.
        """
        start = output * self.stride - self.before
        firsts = list(range(start - start % size, start + self.kernel, size))
        if start % 2 + self.kernel <= size < start % size + self.kernel:
            firsts = [start - start % 2]
        taps = {start + tap: tap for tap in range(self.kernel)}
        return [(n, tuple(taps.get(n + (k - n) % size) for k in range(size))) for n in firsts]

    def layouts(self, size: int) -> list[Taps]:
        """Each way in which a row of the kernel is stored."""
        return list(dict.fromkeys(taps for x in range(size) for _, taps in self.reads(x, size)))


@dataclass(frozen=True)
class Cells:
    """A row is [cell, vector of channels, lane]. The tables hold one cell for each channel."""

    operand: str
    vectors: int
    zero_point: Place
    low: Place | None
    high: Place | None

    @property
    def size(self) -> int:
        return cell_size(self.operand)

    def pitch(self, isa: Isa) -> int:
        return self.vectors * isa.lanes * CELL_BYTES

    def place(self, isa: Isa, row: Pointer, cell: Index, v: int = 0) -> Pointer:
        return row + (cell * self.pitch(isa) + v * isa.lanes * CELL_BYTES)

    def entries(self, isa: Isa, table: Place, first: Index) -> Value:
        loaded: Value = table.entries(first * self.size, self.operand, isa.lanes * self.size)
        return loaded

    def load(self, isa: Isa, row: Pointer, column: int, v: int) -> Value:
        """From an even column on."""
        cell, skipped = divmod(column, self.size)
        near = self.entries(isa, self.place(isa, row, cell, v), 0)
        if not skipped:
            return near
        return self._blend(self.entries(isa, self.place(isa, row, cell + 1, v), 0), near, skipped)

    def store(
        self, f: Frame, epilogue: Epilogue, first: Index, pixels: Sequence[Pixel], row: Pointer
    ) -> None:
        """The codes of sums for the channels from `first` on. Zero points fill up the last cell."""
        isa, count, finish = f.isa, len(pixels), epilogue.prepare(f.isa)

        @cache
        def load(table: Place, dtype: str, v: int) -> Value:
            return per_channel(table, first + v * isa.lanes, isa.lanes, dtype)

        slots = product(range(len(pixels[0].sums)), range(round_up(count, self.size)))
        for group in batched(slots, epilogue.together):

            def constants(
                table: Place, dtype: str, group: Sequence[Sequence[int]] = group
            ) -> Bundle:
                return Bundle(load(table, dtype, v) for v, _ in group)

            sums = Bundle(pixels[min(x, count - 1)].sums[v] for v, x in group)
            words = batched(epilogue.words(isa, finish(sums, constants).values), self.size // 2)
            for (v, x), each in zip(group[:: self.size], words, strict=True):
                codes = self._bounded(isa, _interleave(isa, each), first + v * isa.lanes, count - x)
                self.place(isa, row, x // self.size, v).store(codes)

    def span(self, across: Reach, width: int, outputs: int) -> tuple[range, list[int]]:
        """The cells of a row of `width` pixels and its padding, and those of the padding."""
        filled, (last, _) = ceil_divide(width, self.size), across.reads(outputs - 1, self.size)[-1]
        stop = max(ceil_divide(last, self.size) + 1, filled)
        cells = range(-ceil_divide(across.before, self.size), stop)
        return cells, [*range(cells.start, 0), *range(filled, stop)]

    def _bounded(self, isa: Isa, codes: Value, first: Index, count: int) -> Value:
        low, high = (table and self.entries(isa, table, first) for table in (self.low, self.high))
        zero = self.entries(isa, self.zero_point, first)
        return self._blend(codes.clip(low, high, signed=self.operand == "int16"), zero, count)

    def _blend(self, leading: Value, others: Value, count: int) -> Value:
        """So many places of each cell from `leading`."""
        lanes, size = leading.lanes or 0, self.size
        if count >= size:
            return leading
        return leading.pick((n + lanes * (n % size >= count) for n in range(lanes)), others)


def cell_size(operand: str) -> int:
    return CELL_BYTES // np.dtype(operand).itemsize


def _interleave(isa: Isa, words: Sequence[Value]) -> Value:
    if len(words) == 2:
        return isa.interleave_words(*words)
    ordered = isa.in_order(words[0])
    return interleaved([ordered.part(start, isa.lanes) for start in (0, isa.lanes)])
