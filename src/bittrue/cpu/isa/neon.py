"""AArch64. A vector is two of its registers, so that eight codes are loaded and stored at once."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from bittrue.arith.lanes import Array
from bittrue.arith.pieces import PIECES
from bittrue.cpu.isa.base import DEPTH, Isa, Lookup, outputs_last
from bittrue.cpu.isa.instruction import Instruction, multiply_high, sum_groups
from bittrue.cpu.isa.plain import MultiplyAdd
from bittrue.cpu.llvm import Pointer, Value, join

REGISTER_BYTES = 16
TABLE_BYTES = 4 * REGISTER_BYTES


def _look_up(*operands: Value) -> Value:
    """Each byte takes the table's that its index names, or zero if that lies past the end."""
    *parts, index = operands
    table, result = join(parts), index.like(0)
    for entry in range(TABLE_BYTES):
        result = index.compare("==", entry).select(table.pick([entry] * REGISTER_BYTES), result)
    return result


SIGNED_DOT = Instruction(
    {128: "llvm.aarch64.neon.sdot.v4i32.v16i8"},
    ("int32", "int8", "int8"),
    "int32",
    lambda sums, a, b: sums + sum_groups(a.to("int32") * b.to("int32"), DEPTH),
)
# It saturates -32768 times -32768, which no operator has.
MULTIPLY_HIGH = Instruction(
    {128: "llvm.aarch64.neon.sqrdmulh.v8i16"}, ("int16", "int16"), "int16", multiply_high
)
LOOK_UP = Instruction({128: "llvm.aarch64.neon.tbl4.v16i8"}, ("int8",) * 5, "int8", _look_up)


def _by_register(function: Callable[..., Value], *operands: Value) -> Value:
    count = operands[0].bits // (8 * REGISTER_BYTES)
    sized = [(each, (each.lanes or 0) // count) for each in operands]
    return join([function(*(o.part(n * size, size) for o, size in sized)) for n in range(count)])


class Neon(Isa):
    cache_bytes_a_cycle = 7

    def shrink(self, transformed: Value, multiplier: Value) -> Value:
        return _by_register(partial(self.issue, MULTIPLY_HIGH), transformed, multiplier)

    def lookup(self, table: Pointer) -> Callable[[Value], Value]:
        low, high = self._bytes_of(table), self._bytes_of(table + TABLE_BYTES)

        def find(index: Value) -> Value:
            places = (index * 0x04040404 + 0x03020100).view("int8")
            return (low(places) | high(places - TABLE_BYTES)).view("int32")

        return find

    def lookup_words(self, table: Pointer) -> Lookup:
        find = self._bytes_of(table)
        return lambda indices: [
            find(((index & (PIECES - 1)) * 0x0202 + 0x0100).view("int8")).view("int16")
            for index in indices
        ]

    def _bytes_of(self, table: Pointer) -> Callable[[Value], Value]:
        starts = range(0, TABLE_BYTES, REGISTER_BYTES)
        parts = [(table + start).load("int8", REGISTER_BYTES) for start in starts]
        return partial(_by_register, partial(self.issue, LOOK_UP, *parts))


class NeonWords(Neon, MultiplyAdd):
    """A widening multiply-add by one lane of a register of inputs."""

    operand, loads_a_step, spare_registers = "int16", 1, 3


class NeonDot(Neon):
    """Its dot product takes signed bytes on both sides."""

    operand, lane_depth, loads_a_step, spare_registers = "int8", DEPTH, 1, 1
    steps_together = REGISTER_BYTES // DEPTH

    def for_operand(self, dtype: str) -> Isa:
        return self if dtype == "int8" else self.slower(NeonWords, DEPTH)

    def pack(self, weights: Array) -> Array:
        return outputs_last(weights, "int32")

    def dot_lanes(self, sums: Value, stacked: Value, weights: Value) -> Value:
        return _by_register(partial(self.issue, SIGNED_DOT), sums, stacked, weights.view("int8"))

    def holds(self, rows: int, vectors: int) -> bool:
        return 2 * (rows + 1) * vectors + rows <= 2 * (self.registers - self.spare_registers)

    def accumulate(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer
    ) -> None:
        self.accumulate_steps(sums, rows, operand, weights, 1)

    def accumulate_steps(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer, count: int
    ) -> None:
        """One load gives a row's inputs for four steps, and each product names its lane."""
        vectors, size = len(sums) // len(rows), DEPTH * self.lanes
        inputs = [row.load("int32", self.steps_together) for row in rows]
        for step, v in product(range(count), range(vectors)):
            column = (weights + size * (step * vectors + v)).load("int8", size)
            for r, loaded in enumerate(inputs):
                codes = loaded.pick([step] * self.steps_together).view("int8")
                dot = partial(self._dot, codes)
                sums[r * vectors + v] = _by_register(dot, sums[r * vectors + v], column)

    def _dot(self, codes: Value, sums: Value, weights: Value) -> Value:
        return self.issue(SIGNED_DOT, sums, weights, codes)
