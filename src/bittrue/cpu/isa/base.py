"""What an instruction set gives the kernels: a few numbers, a packing and one product."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.arith.pieces import PIECES, WORD
from bittrue.arith.quads import LARGEST_REACH, quad_reach
from bittrue.cpu.host import host_machine
from bittrue.cpu.isa.instruction import Instruction, multiply_high
from bittrue.cpu.llvm import Pointer, Value, interleaved, join
from bittrue.cpu.llvm.machine import Machine

DEPTH = 4  # inputs that one step of a product consumes

Lookup = Callable[[list[Value]], list[Value]]


@dataclass(frozen=True)
class Isa:
    name: str
    features: tuple[str, ...]  # without any, every instruction is its twin
    lanes: int  # int32 values in a register
    registers: int
    dot_cycles: float  # for one register of sums to take one step
    matrix_cycles: float | None = None  # for one product of tile registers, where it has such
    pairs_products: bool = False  # whether its adders have time for `arith.pairs`
    thin_share: float = 0  # of a layer's steps: up to so many, it gains by skipping the others
    fold: int = 1  # adjacent lanes, which take adjacent inputs, for each output
    calls_twins: bool = False  # slower to run than twins in line, and far quicker to compile
    is_microcontroller: bool = False  # it has no cache to fill ahead, and no room for Winograd

    operand: ClassVar[str]  # the type in which its product takes 8-bit codes and shrunk tiles
    lane_depth: ClassVar[int]  # codes of one channel that `dot_lanes` takes at once
    loads_a_step: ClassVar[int]  # of each row and each vector of weights
    cache_bytes_a_cycle: ClassVar[int] = 24  # of weights, from the second level
    steps_together: ClassVar[int] = 1
    folds: ClassVar[tuple[int, ...]] = ()  # those above 1 that its product can take
    sums_quads: ClassVar[bool] = False  # in 16 bits, which only some weights allow
    reads_operands_in_place: ClassVar[bool] = False  # from memory, with no load of their own
    spare_registers: ClassVar[int]  # that a step needs beside its sums and weights

    @property
    def machine(self) -> Machine:
        return host_machine(self.features)

    @property
    def has_fused_multiply_add(self) -> bool:
        return not {"fma", "neon"}.isdisjoint(self.features)

    @property
    def takes_cells(self) -> bool:
        """Whether a depthwise layer gains from running in the step of the layer before it."""
        return False

    @property
    def tile_offset(self) -> int:
        """What is added to a shrunk Winograd tile, to make it an operand."""
        return 128 if self.operand == "uint8" else 0

    def emulated(self) -> Self:
        """The same loops and packing in plain IR, for any host."""
        return replace(self, features=(), calls_twins=bool(self.features) or self.calls_twins)

    def for_any_maker(self) -> Self:
        """Without the form that gains on one maker's cores, and loses on others'."""
        return replace(self, pairs_products=False)

    def operand_for(self, runs: Iterable[Array]) -> str:
        """The type in which codes meet these weights, which are read along their last axis."""
        fits = not self.sums_quads or all(quad_reach(run).max() <= LARGEST_REACH for run in runs)
        return self.operand if fits else "int16"

    def for_operand(self, dtype: str) -> "Isa":
        """The set whose packing and product suit inputs of this type."""
        return self

    def slower(self, kind: type["Isa"], factor: float) -> "Isa":
        """The same processor with another product, which takes `factor` times as long."""
        numbers = self.lanes, self.registers, factor * self.dot_cycles
        return kind(self.name, self.features, *numbers, calls_twins=self.calls_twins)

    def pack(self, weights: Array) -> Array:
        """Order [..., outputs, steps, DEPTH] as `accumulate` reads it: [..., steps, bytes]."""
        raise NotImplementedError

    def accumulate(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer
    ) -> None:
        """One step: add each row's next inputs times the weights to that row's vectors of sums."""
        raise NotImplementedError

    def accumulate_steps(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer, count: int
    ) -> None:
        """Up to `steps_together` steps."""
        self.accumulate(sums, rows, operand, weights)

    def holds(self, rows: int, vectors: int) -> bool:
        """Whether a tile of sums fits the registers, beside one step's operands."""
        return (rows + 1) * vectors + self.spare_registers <= self.registers

    def stack(self, rows: Sequence[Value], signed: bool = False) -> Value:
        """Up to `lane_depth` vectors of bytes as one, with each lane's own side by side."""
        depth = self.lane_depth
        stacked = interleaved([*rows, *[rows[-1]] * (depth - len(rows))])  # fillers have no weight
        return stacked.to(f"int{32 // depth}", signed)

    @property
    def stacked_together(self) -> int:
        """The vectors of channels that `stack_all` takes at best."""
        return 1

    def stack_all(self, rows: Sequence[Value]) -> list[Value]:
        """`stack` for each vector of rows that hold several."""
        starts = range(0, rows[0].lanes or 0, self.lanes)
        return [self.stack([row.part(first, self.lanes) for row in rows]) for first in starts]

    def dot_lanes(self, sums: Value, stacked: Value, weights: Value) -> Value:
        """Add each lane's stacked codes times that lane's own weights."""
        raise NotImplementedError

    def lookup(self, table: Pointer) -> Callable[[Value], Value]:
        """A function from each lane's index to its entry among 32 int32s."""
        return table.gather

    def pack_words(self, entries: Array) -> Array:
        """Order 32 int16s as `lookup_words` reads them."""
        return entries

    def lookup_words(self, table: Pointer) -> Lookup:
        """The same among those, for several registers, by each index's low five bits."""
        return lambda indices: [table.gather(index & (PIECES - 1)) for index in indices]

    def issue(self, instruction: Instruction, *operands: Value) -> Value:
        if self.calls_twins:
            return instruction.called_twin(*operands)
        return instruction.native(*operands) if self.features else instruction.twin(*operands)

    def shrink(self, transformed: Value, multiplier: Value) -> Value:
        return multiply_high(transformed, multiplier)

    def saturate_to_words(self, values: list[Value]) -> list[Value]:
        """Each two registers of int32 as one of int16, in an order of this set's choice."""
        return [join(pair).clip(*WORD).to("int16") for pair in pairs(values)]

    def low_words(self, values: list[Value]) -> list[Value]:
        """The same from each lane's low half. It is one instruction where there are 16 lanes."""
        raise NotImplementedError

    def in_order(self, words: Value) -> Value:
        """Such a register with all the lanes of the first, and then those of the second."""
        return words

    def interleave_bytes(self, values: list[Value]) -> Value:
        """Up to four registers of int32 as uint8, saturated, with each lane's own side by side."""
        return interleaved([each.clip(0, 255).to("uint8") for each in values])

    def interleave_words(self, first: Value, second: Value) -> Value:
        """The same for four that `saturate_to_words` has made two, in a set that takes cells."""
        raise NotImplementedError

    def saturate_to_bytes(self, words: list[Value]) -> list[Value]:
        """Each two such registers as one of uint8, back in order."""
        return [join(pair).clip(0, 255).to("uint8") for pair in pairs(words)]


def pairs(values: list[Value]) -> Iterator[tuple[Value, Value]]:
    """A last one by itself is taken twice."""
    return zip(values[::2], [*values[1::2], values[-1]], strict=False)


def outputs_last(weights: Array, lane: str) -> Array:
    """Transpose the weights in pieces of this type, which is far faster than byte by byte."""
    *lead, outputs, steps, _ = weights.shape
    pieces = np.ascontiguousarray(weights).reshape(*lead, outputs, -1).view(lane)
    return np.ascontiguousarray(pieces.swapaxes(-2, -1)).view(np.int8).reshape(*lead, steps, -1)
