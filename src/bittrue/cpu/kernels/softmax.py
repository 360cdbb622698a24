"""The integer softmax in three passes: the greatest logit, the sum, the probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bittrue.arith import rounding
from bittrue.arith.exponent import SoftmaxCircuit
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place
from bittrue.cpu.kernels.scaler import DoubleScaler, IntegerScaler, per_channel
from bittrue.cpu.llvm import Index, Value

LEAST_LOGIT = -(2**62)

Spot = tuple[Index, Index, Index, int]  # a row, a column, a first channel and a count of channels
Line = Callable[[list[Value]], Iterator[Spot]]  # loops over all that one softmax covers


@dataclass(frozen=True)
class Softmax(Kernel):
    source: Map
    target: Map
    zero_point: Place
    scaler: IntegerScaler | DoubleScaler
    circuit: SoftmaxCircuit
    terms: Place | None  # the term for each difference, if there is such a table
    along_channels: bool
    length: Index  # otherwise, the pixels in one softmax
    spacing: Index  # and the step between their numbers

    def emit(self, f: Frame) -> None:
        channels, lanes = self.source.channels, self._lanes(f.isa)
        for line in f.share(self.source.height * self.source.width // self.length):
            start = line // self.spacing * self.spacing * self.length + line % self.spacing
            if self.along_channels:
                self._normalize(f, self._channel_line(f, start, lanes), None)
                continue
            for first, count in f.blocks(channels, lanes):
                self._normalize(f, self._pixel_line(f, start, first, count), count)

    def _channel_line(self, f: Frame, pixel: Index, lanes: int) -> Line:
        row, column = self._place(pixel)
        return lambda carried: (
            (row, column, *block) for block in f.blocks(self.source.channels, lanes, carried)
        )

    def _pixel_line(self, f: Frame, start: Index, first: Index, count: int) -> Line:
        return lambda carried: (
            (*self._place(start + n * self.spacing), first, count)
            for n in f.loop(self.length, carried)
        )

    def _place(self, pixel: Index) -> tuple[Index, Index]:
        return pixel // self.source.width, pixel % self.source.width

    def _lanes(self, isa: Isa) -> int:
        return isa.lanes // 2 if self.terms is None else isa.lanes  # the circuit's have 64 bits

    def _normalize(self, f: Frame, line: Line, lanes: int | None) -> None:
        """With `lanes`, each lane is a softmax of its own; without, they all belong to one."""
        width, is_double = lanes or self._lanes(f.isa), isinstance(self.scaler, DoubleScaler)
        greatest = [f.constant(LEAST_LOGIT, "float64" if is_double else "int64", width)]
        for spot in line(greatest):
            greatest[0] = _filled(self._logits(spot), width, LEAST_LOGIT).clip(greatest[0], None)
        top = greatest[0] if lanes else greatest[0].reduce("fmax" if is_double else "smax")
        total = [f.constant(0, lanes=width)]
        for spot in line(total):
            term, numerator = self._term(top - self._logits(spot))
            total[0] += _filled(term, width, 0)
            self.target.at(*spot[:3]).store(numerator.to("int32"))
        reciprocal = self.circuit.reciprocal(total[0] if lanes else total[0].reduce("add"))
        for row, column, first, count in line([]):
            address = self.target.at(row, column, first)
            kept = {self.circuit.numerator: address.load_as("int64", "uint32", count)}
            address.store(self.circuit.probability(kept, reciprocal).to("int32"))

    def _logits(self, spot: Spot) -> Value:
        """As doubles, they all have the same excess."""
        row, column, first, count = spot
        codes = self.source.at(row, column, first).load_as("int32", self.source.dtype, count)
        centred = codes - per_channel(self.zero_point, first, count)
        if isinstance(self.scaler, DoubleScaler):
            factor = per_channel(self.scaler.factor, first, count, "float64")
            return self.scaler.with_excess(centred, factor)
        tables = self.scaler.multiplier, self.scaler.shift
        rescale = (per_channel(table, first, count, "int64") for table in tables)
        logits: Value = rounding.scale(centred.to("int64"), *rescale)
        return logits

    def _term(self, distance: Value) -> tuple[Value, Value]:
        """For the sum, and as the numerator."""
        difference = distance.clip(None, 2**self.circuit.register_bits - 1).to("int32")
        if self.terms is not None:
            term = self.terms.gather(difference)
            return term.to("int64", signed=False), term
        registers = self.circuit.registers(difference.to("int64", signed=False))
        return registers["term"], registers[self.circuit.numerator]


def _filled(values: Value, lanes: int, filler: int) -> Value:
    """In so many lanes."""
    return values.pick((min(lane, values.lanes or 0) for lane in range(lanes)), values.like(filler))
