"""x86, and its three ways to multiply bytes exactly."""

from collections.abc import Callable, Sequence
from functools import partial

from bittrue.arith.lanes import Array
from bittrue.arith.pieces import PIECES
from bittrue.cpu.isa.base import DEPTH, Isa, Lookup, outputs_last, pairs
from bittrue.cpu.isa.instruction import (
    DOT_BYTES,
    DOT_PAIRS,
    DOT_WORDS,
    MULTIPLY_HIGH,
    PACK_BYTES,
    PACK_WORDS,
    PERMUTE,
    PERMUTE_TWO,
    PERMUTE_WORDS,
    SHUFFLE_BYTES,
)
from bittrue.cpu.llvm import Pointer, Value, join


class X86(Isa):
    reads_operands_in_place = True

    @property
    def takes_cells(self) -> bool:
        return self.lanes >= 8

    def stack(self, rows: Sequence[Value], signed: bool = False) -> Value:
        lanes, depth = self.lanes, self.lane_depth
        if (lanes, depth, len(rows), signed) == (8, 2, 2, False):
            return self._stack_pair(*rows)
        if (lanes, depth) != (16, 4):
            return super().stack(rows, signed)
        # One masked shuffle a row; left to itself, LLVM takes twice that.
        copies = [row.pick(list(range(lanes)) * depth) for row in rows]
        order = copies[0].listing(n // depth for n in range(lanes * depth)).opaque()
        stacked = self.issue(SHUFFLE_BYTES, copies[0], order)
        for row, copy in enumerate(copies[1:], 1):
            places = order.listing(n % depth for n in range(lanes * depth)).opaque()
            stacked = places.compare("==", row).select(
                self.issue(SHUFFLE_BYTES, copy, order), stacked
            )
        return stacked

    def _stack_pair(self, upper: Value, lower: Value) -> Value:
        """Loads can broadcast for free, so one blend and one shuffle do."""
        a, b = (row.view("int64").pick([0] * 4).opaque().view("int32") for row in (upper, lower))
        both = a.pick([0, 1, 10, 11, 4, 5, 14, 15], b).opaque().view("uint8")
        order = both.listing(n for lane in range(8) for n in (lane, 0x80, lane + 8, 0x80))
        return self.issue(SHUFFLE_BYTES, both, order.opaque()).view("int16")

    @property
    def stacked_together(self) -> int:
        return 2 if (self.lanes, self.lane_depth) == (16, 4) else 1

    def stack_all(self, rows: Sequence[Value]) -> list[Value]:
        """Two shuffles a vector: one brings four channels of each row into each 16 bytes."""
        if len(rows) == 1:
            starts = range(0, rows[0].lanes or 0, self.lanes)
            return [
                rows[0].part(n, self.lanes).to("int32", False).view(f"int{32 // self.lane_depth}")
                for n in starts
            ]
        if rows[0].lanes == self.lanes:
            return super().stack_all(rows)
        words = [row.view("int32") for row in rows]
        halves = [
            join(part) if part[1:] else part[0].pick([*range(8)] * 2)
            for part in (words[:2], words[2:] or words[:2])
        ]
        low, high = (half.opaque() for half in halves)
        order = low.view("uint8").listing(n % 4 * 4 + n // 4 % 4 for n in range(64)).opaque()
        places = (low.listing(n % 4 * 8 + n // 4 + first for n in range(16)) for first in (0, 4))
        near = (self.issue(PERMUTE_TWO, low, each.opaque(), high) for each in places)
        return [self.issue(SHUFFLE_BYTES, each.view("uint8"), order) for each in near]

    def lookup(self, table: Pointer) -> Callable[[Value], Value]:
        if self.lanes < 8:
            return super().lookup(table)
        parts = [
            (table + first * 4).load("int32", self.lanes) for first in range(0, PIECES, self.lanes)
        ]
        if len(parts) == 2:
            return lambda index: self.issue(PERMUTE_TWO, parts[0], index, parts[1])
        return lambda index: _choose(
            [self.issue(PERMUTE, part, index) for part in parts], index, self.lanes
        )

    def pack_words(self, entries: Array) -> Array:
        if self.lanes != 8:
            return super().pack_words(entries)
        return entries.view("int8").reshape(PIECES, 2).T  # all low bytes, then all high ones

    def lookup_words(self, table: Pointer) -> Lookup:
        if self.lanes < 8:
            return super().lookup_words(table)
        if self.lanes == 16:
            entries = table.load("int16", PIECES)
            return lambda indices: [self.issue(PERMUTE_WORDS, entries, each) for each in indices]
        parts = [(table + 16 * n).load("int8", 16).pick([*range(16)] * 2) for n in range(4)]
        return partial(self._look_up_bytes, parts)

    def _look_up_bytes(self, parts: list[Value], indices: list[Value]) -> list[Value]:
        """Two registers of indices as one of bytes, so that each shuffle serves both."""
        shuffle, found = partial(self.issue, SHUFFLE_BYTES), []
        for pair in pairs(indices):
            packed = self.issue(PACK_BYTES, *(index & (PIECES - 1) for index in pair))
            first = packed + 0x70  # negative from 16 on, where a shuffle gives zero
            low, high = (
                shuffle(parts[n], first) | shuffle(parts[n + 1], first + -0x80) for n in (0, 2)
            )
            for start in (0, 8):
                lanes = (lane + half for half in (start, start + 16) for lane in range(8))
                found.append(low.pick((n + plane for n in lanes for plane in (0, 32)), high))
        return [words.view("int16") for words in found[: len(indices)]]

    def shrink(self, transformed: Value, multiplier: Value) -> Value:
        return self.issue(MULTIPLY_HIGH, transformed, multiplier)

    def saturate_to_words(self, values: list[Value]) -> list[Value]:
        return [self.issue(PACK_WORDS, a, b) for a, b in pairs(values)]

    def low_words(self, values: list[Value]) -> list[Value]:
        count = 2 * self.lanes
        order = [n // 8 * 8 + n % 4 * 2 + n // 4 % 2 * count for n in range(count)]
        words = [each.view("int16") for each in values]
        return [a.pick(order, b).opaque() for a, b in pairs(words)]

    def in_order(self, words: Value) -> Value:
        return words.pick(n // 4 * 8 + n % 4 + half for half in (0, 4) for n in range(self.lanes))

    def interleave_bytes(self, values: list[Value]) -> Value:
        count, words = len(values), self.saturate_to_words(values)
        fours = self.interleave_words(words[0], words[-1], count).view("int32")
        return fours.pick(n for n in range(self.lanes) if n % 4 < count).view("uint8")

    def interleave_words(self, first: Value, second: Value, count: int = 4) -> Value:
        """Packing leaves four lanes of each register in each 16 bytes."""
        order = (
            n // 16 * 16 + n % 16 % count * 4 + n % 16 // count % 4 for n in range(4 * self.lanes)
        )
        return self.issue(PACK_BYTES, first, second).pick(order).opaque()

    def saturate_to_bytes(self, words: list[Value]) -> list[Value]:
        order = [first + step for first in range(4) for step in range(0, self.lanes, 4)]
        packed = (self.issue(PACK_BYTES, a, b) for a, b in pairs(words))
        return [codes.view("int32").pick(order).view("uint8") for codes in packed]


def _choose(found: list[Value], index: Value, bit: int) -> Value:
    """For each lane, the one of `found` that its index names from `bit` up."""
    while len(found) > 1:
        odd = (index & bit) > 0
        found, bit = [odd.select(b, a) for a, b in pairs(found)], bit * 2
    return found[0]


class ByteDot(X86):
    """Four products of an unsigned and a signed byte join each int32 lane in one instruction."""

    operand, lane_depth, loads_a_step, spare_registers = "uint8", 4, 1, 1
    folds = 2, 4

    def for_operand(self, dtype: str) -> Isa:
        return self.slower(WordDot, 2) if dtype == "int16" else self

    def dot_lanes(self, sums: Value, stacked: Value, weights: Value) -> Value:
        return self.issue(DOT_BYTES, sums, stacked, weights.view("int8"))

    def pack(self, weights: Array) -> Array:
        return outputs_last(weights, "int32")

    def accumulate(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer
    ) -> None:
        vectors, size = len(sums) // len(rows), DEPTH * self.lanes
        columns = [(weights + size * v).load("int8", size) for v in range(vectors)]
        for r, row in enumerate(rows):
            quads = row.load("int32", self.fold)
            codes = quads.pick(n % self.fold for n in range(self.lanes)).view("uint8")
            for index, column in enumerate(columns, r * vectors):
                sums[index] = self.issue(DOT_BYTES, sums[index], codes, column)


class PairedDot(ByteDot):
    """The numbers of the same product, where it takes two of each three steps as a pair."""

    steps_together = 3

    def holds(self, rows: int, vectors: int) -> bool:
        """Each vector of weights takes three registers. Larger tiles fit, but are slower."""
        return rows <= 7 and vectors <= 2


class WordDot(X86):
    """Operands widen to 16 bits first, which is exact for any weights."""

    operand, lane_depth, loads_a_step, spare_registers = "int16", 2, 2, 2

    def dot_lanes(self, sums: Value, stacked: Value, weights: Value) -> Value:
        return sums + self.issue(DOT_WORDS, stacked, weights.view("int16"))

    def pack(self, weights: Array) -> Array:
        return outputs_last(weights, "int16")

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


class QuadDot(WordDot):
    """The older byte product, which saturates unless the weights' quads fit `arith.quads`."""

    operand, loads_a_step, spare_registers, steps_together, sums_quads = "uint8", 1, 5, 2, True
    pack = ByteDot.pack

    def for_operand(self, dtype: str) -> Isa:
        return self if dtype == "uint8" else self.slower(WordDot, 1.25)

    def accumulate_steps(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer, count: int
    ) -> None:
        vectors, size = len(sums) // len(rows), DEPTH * self.lanes
        columns = [(weights + size * v).load("int8", size) for v in range(count * vectors)]
        for r, row in enumerate(rows):
            codes = [
                (row + DEPTH * step).load("int32").splat(self.lanes).view("uint8")
                for step in range(count)
            ]
            for v in range(vectors):
                first, *rest = map(partial(self.issue, DOT_PAIRS), codes, columns[v::vectors])
                sums[r * vectors + v] += self.issue(DOT_WORDS, sum(rest, first), first.like(1))
