"""What an instruction set gives the kernels: a few numbers, a packing and one product."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

from bittrue.arith.lanes import Array
from bittrue.arith.pieces import PIECES
from bittrue.cpu.isa.instruction import (
    MULTIPLY_HIGH,
    PACK_BYTES,
    PACK_WORDS,
    PERMUTE,
    PERMUTE_TWO,
    PERMUTE_WORDS,
    SHUFFLE_BYTES,
    Instruction,
)
from bittrue.cpu.llvm import Pointer, Value, join
from bittrue.cpu.llvm.compiler import Machine

DEPTH = 4  # inputs that one step of a product consumes


@dataclass(frozen=True)
class Isa:
    name: str
    features: tuple[str, ...]  # without any, every instruction is its twin
    lanes: int  # int32 values in a register
    registers: int
    dot_cycles: float  # for one register of sums to take one step
    matrix_cycles: float | None = None  # for one product of tile registers, where it has such
    calls_twins: bool = False  # slower to run than twins in line, and far quicker to compile

    tile_operand: ClassVar[str]  # how a shrunk Winograd tile is stored for the product
    tile_offset: ClassVar[int]  # and what is added to it there
    lane_depth: ClassVar[int]  # codes of one channel that `dot_lanes` takes at once
    loads_a_step: ClassVar[int]  # of each row and each vector of weights
    spare_registers: ClassVar[int]  # that a step needs beside its sums and weights

    @property
    def machine(self) -> Machine:
        return replace(Machine.baseline(), features=self.features)

    @property
    def has_fused_multiply_add(self) -> bool:
        return "fma" in self.features

    def emulated(self) -> Self:
        """The same loops and packing in plain IR, for any host."""
        return replace(self, features=(), calls_twins=bool(self.features) or self.calls_twins)

    def for_operand(self, dtype: str) -> "Isa":
        """The set whose packing and product suit inputs of this type."""
        return self

    def pack(self, weights: Array) -> Array:
        """Order [..., outputs, steps, DEPTH] as `accumulate` reads it: [..., steps, bytes]."""
        raise NotImplementedError

    def accumulate(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer
    ) -> None:
        """One step: add each row's next inputs times the weights to that row's vectors of sums."""
        raise NotImplementedError

    def stack(self, rows: Sequence[Value], signed: bool = False) -> Value:
        """Up to `lane_depth` vectors of bytes as one, with each lane's own side by side."""
        lanes, depth = self.lanes, self.lane_depth
        if lanes == 16:  # one masked shuffle a row; left to itself, LLVM takes twice that
            copies = [row.pick(list(range(lanes)) * depth) for row in rows]
            order = copies[0].listing(n // depth for n in range(lanes * depth)).opaque()
            stacked = self.issue(SHUFFLE_BYTES, copies[0], order)
            for row, copy in enumerate(copies[1:], 1):
                places = order.listing(n % depth for n in range(lanes * depth)).opaque()
                stacked = places.compare("==", row).select(
                    self.issue(SHUFFLE_BYTES, copy, order), stacked
                )
            return stacked
        joined = join([*rows, *[rows[-1]] * (depth - len(rows))])  # a filler's weights are zero
        stacked = joined.pick(row * lanes + lane for lane in range(lanes) for row in range(depth))
        return stacked.to(f"int{32 // depth}", signed)

    def dot_lanes(self, sums: Value, stacked: Value, weights: Value) -> Value:
        """Add each lane's stacked codes times that lane's own weights."""
        raise NotImplementedError

    def lookup(self, table: Pointer) -> Callable[[Value], Value]:
        """A function from each lane's index to its entry among 32 int32s."""
        if self.lanes < 8:
            return table.gather
        parts = [
            (table + first * 4).load("int32", self.lanes) for first in range(0, PIECES, self.lanes)
        ]
        if len(parts) == 2:
            return lambda index: self.issue(PERMUTE_TWO, parts[0], index, parts[1])
        return lambda index: _choose(
            [self.issue(PERMUTE, part, index) for part in parts], index, self.lanes
        )

    def lookup_words(self, table: Pointer) -> Callable[[Value], Value]:
        """The same among 32 int16s, by each index's low five bits."""
        if self.lanes < 8:
            return lambda index: table.gather(index & (PIECES - 1))
        if self.lanes == 16:
            return partial(self.issue, PERMUTE_WORDS, table.load("int16", PIECES))
        parts = [(table + 16 * n).load("int8", 16).pick([*range(16)] * 2) for n in range(4)]

        def select(index: Value) -> Value:
            both_bytes = ((index & 7) * 0x0202 + 0x0100).view("int8")
            found = [self.issue(SHUFFLE_BYTES, part, both_bytes).view("int16") for part in parts]
            return _choose(found, index, 8)

        return select

    def issue(self, instruction: Instruction, *operands: Value) -> Value:
        if self.calls_twins:
            return instruction.called_twin(*operands)
        return instruction.native(*operands) if self.features else instruction.twin(*operands)

    def shrink(self, transformed: Value, multiplier: Value) -> Value:
        return self.issue(MULTIPLY_HIGH, transformed, multiplier)

    def saturate_to_words(self, values: list[Value]) -> list[Value]:
        """Each two registers of int32 as one of int16, in the order of `PACK_WORDS`."""
        return [self.issue(PACK_WORDS, a, b) for a, b in _pairs(values)]

    def saturate_to_bytes(self, words: list[Value]) -> list[Value]:
        """Each two such registers as one of uint8, back in order."""
        order = [first + step for first in range(4) for step in range(0, self.lanes, 4)]
        packed = (self.issue(PACK_BYTES, a, b) for a, b in _pairs(words))
        return [codes.view("int32").pick(order).view("uint8") for codes in packed]


def _pairs(values: list[Value]) -> Iterator[tuple[Value, Value]]:
    """A last one by itself is taken twice."""
    return zip(values[::2], [*values[1::2], values[-1]], strict=False)


def _choose(found: list[Value], index: Value, bit: int) -> Value:
    """For each lane, the one of `found` that its index names from `bit` up."""
    while len(found) > 1:
        odd = (index & bit) > 0
        found, bit = [odd.select(b, a) for a, b in _pairs(found)], bit * 2
    return found[0]
