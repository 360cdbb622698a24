"""One multiply-add for each weight: for processors that have no dot product."""

from collections.abc import Sequence

from bittrue.arith.lanes import Array
from bittrue.cpu.isa.base import DEPTH, Isa, outputs_last
from bittrue.cpu.llvm import Pointer, Value


class MultiplyAdd(Isa):
    operand, lane_depth, loads_a_step, spare_registers = "uint8", 1, DEPTH, 1

    def pack(self, weights: Array) -> Array:
        return outputs_last(weights, "int8")

    def dot_lanes(self, sums: Value, stacked: Value, weights: Value) -> Value:
        return sums + stacked * weights

    def accumulate(
        self, sums: list[Value], rows: Sequence[Pointer], operand: str, weights: Pointer
    ) -> None:
        vectors, lanes = len(sums) // len(rows), self.lanes
        inputs = [row.load_as("int16", operand, DEPTH) for row in rows]
        for k in range(DEPTH):
            starts = (weights + lanes * (k * vectors + v) for v in range(vectors))
            columns = [start.load_as("int32", "int8", lanes) for start in starts]
            for r, words in enumerate(inputs):
                code = words.pick([k] * lanes).to("int32")
                for index, column in enumerate(columns, r * vectors):
                    sums[index] += code * column
