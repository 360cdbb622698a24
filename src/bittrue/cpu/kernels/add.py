"""The weighted sum of maps."""

from dataclasses import dataclass

from bittrue.arith.rounding import shift_half_even
from bittrue.cpu.kernels.epilogue import Sink, per_channel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place


@dataclass(frozen=True)
class Add(Kernel):
    sources: tuple[Map, ...]
    multipliers: tuple[Place, ...]
    bias: Place  # int64, with the zero points folded in
    shift: Place
    accumulator: str
    sink: Sink

    def emit(self, f: Frame) -> None:
        wide = self.accumulator
        for row, column in f.pixels(self.sink.map):
            for first, count in f.blocks(self.sink.map.channels, f.isa.lanes):
                total = (self.bias + first * 8).load("int64", count).to(wide)
                for source, multiplier in zip(self.sources, self.multipliers, strict=True):
                    codes = source.at(row, column, first).load_as(wide, source.dtype, count)
                    total += codes * per_channel(multiplier, first, count, wide)
                rounded = shift_half_even(total, per_channel(self.shift, first, count, wide))
                self.sink.map.at(row, column, first).store(self.sink.codes(rounded, first))
