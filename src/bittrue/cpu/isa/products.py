"""The two ways to multiply bytes exactly."""

from collections.abc import Sequence

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.isa.base import DEPTH, Isa
from bittrue.cpu.isa.instruction import DOT_BYTES, DOT_WORDS
from bittrue.cpu.llvm import Pointer, Value


def _outputs_last(weights: Array, lane: str) -> Array:
    """Transpose the weights in pieces of this type, which is far faster than byte by byte."""
    *lead, outputs, steps, _ = weights.shape
    pieces = np.ascontiguousarray(weights).reshape(*lead, outputs, -1).view(lane)
    return np.ascontiguousarray(pieces.swapaxes(-2, -1)).view(np.int8).reshape(*lead, steps, -1)


class ByteDot(Isa):
    """Four products of an unsigned and a signed byte join each int32 lane in one instruction."""

    tile_operand, tile_offset, lane_depth, spare_registers = "uint8", 128, 4, 1
    loads_a_step = 1

    def for_operand(self, dtype: str) -> Isa:
        if dtype != "int16":
            return self
        return WordDot(
            self.name,
            self.features,
            self.lanes,
            self.registers,
            2 * self.dot_cycles,
            calls_twins=self.calls_twins,
        )

    def dot_lanes(self, sums: Value, stacked: Value, weights: Value) -> Value:
        return self.issue(DOT_BYTES, sums, stacked, weights.view("int8"))

    def pack(self, weights: Array) -> Array:
        return _outputs_last(weights, "int32")

    def accumulate(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer
    ) -> None:
        vectors, size = len(sums) // len(rows), DEPTH * self.lanes
        columns = [(weights + size * v).load("int8", size) for v in range(vectors)]
        for r, row in enumerate(rows):
            codes = row.load("int32").splat(self.lanes).view("uint8")
            for index, column in enumerate(columns, r * vectors):
                sums[index] = self.issue(DOT_BYTES, sums[index], codes, column)


class WordDot(Isa):
    """Operands widen to 16 bits first, since x86's older byte product saturates."""

    tile_operand, tile_offset, lane_depth, spare_registers = "int16", 0, 2, 2
    loads_a_step = 2

    def dot_lanes(self, sums: Value, stacked: Value, weights: Value) -> Value:
        return sums + self.issue(DOT_WORDS, stacked, weights.view("int16"))

    def pack(self, weights: Array) -> Array:
        return _outputs_last(weights, "int16")

    def accumulate(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer
    ) -> None:
        vectors, size = len(sums) // len(rows), 2 * self.lanes
        for half in range(2):
            starts = (weights + size * (half * vectors + v) for v in range(vectors))
            columns = [start.load_as("int16", "int8", size) for start in starts]
            for r, row in enumerate(rows):
                codes = self._pair(row, operand, half)
                for index, column in enumerate(columns, r * vectors):
                    sums[index] += self.issue(DOT_WORDS, codes, column)

    def _pair(self, row: Pointer, operand: str, half: int) -> Value:
        """Two inputs as 16-bit words, in every lane."""
        if operand == "int16":
            return (row + 4 * half).load("int32").splat(self.lanes).view("int16")
        # Loading for each half keeps one row's bytes in a register, not all rows'.
        spread, zero = (
            (row + 2 * half).load("int32").splat(self.lanes).view("uint8"),
            4 * self.lanes,
        )
        order = [n for first in range(0, zero, 4) for n in (first, zero, first + 1, zero)]
        return spread.pick(order).view("int16")
