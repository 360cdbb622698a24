"""Sums and products of maps, value by value."""

from dataclasses import dataclass, replace
from typing import Self

from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place
from bittrue.cpu.kernels.product import room_left
from bittrue.cpu.kernels.scaler import per_channel
from bittrue.cpu.llvm import Index, Value, least

STRETCH = 32  # pixels in one task


@dataclass(frozen=True)
class Elementwise(Kernel):
    """A source is repeated where its pitch or pixel is 0, and over all channels if it has one."""

    sources: tuple[Map, ...]
    accumulator: str
    together: int  # pixels, which share their constants and narrow as one
    epilogue: Epilogue

    def loosened(self, isa: Isa) -> Self:
        if self.epilogue.sink.map.channels < 4 * isa.lanes:
            return self
        sources = tuple(each if each.channels == 1 else each.loosened() for each in self.sources)
        return replace(self, sources=sources, epilogue=self.epilogue.loosened(4 * isa.lanes))

    def emit(self, f: Frame) -> None:
        output, lanes, together = self.epilogue.sink.map, f.isa.lanes, self.together
        across = ceil_divide(output.width, STRETCH)
        for task in f.share(output.height * across):
            row, start = task // across, task % across * STRETCH
            for step in f.loop(ceil_divide(least(output.width - start, STRETCH), together)):
                column = start + step * together
                for first, count in f.blocks(output.channels, 4 * lanes):
                    starts = [first + lane for lane in range(0, count, lanes)]
                    pixels = [
                        Pixel(0, p, [self._sum(row, column + p, c, lanes) for c in starts])
                        for p in range(together)
                    ]
                    room = 1, room_left(output.width, column, together)
                    self.epilogue.emit(f, (row, column, first), count, pixels, room)

    def _sum(self, row: Index, column: Index, first: Index, lanes: int) -> Value:
        operands = []
        for source in self.sources:
            single = source.channels == 1
            address = source.at(row, column, 0 if single else first)
            codes = address.load_as("int32", source.dtype, 1 if single else lanes)
            operands.append(codes.pick([0] * lanes) if single else codes)
        return self.combine(operands, first, lanes)

    def combine(self, operands: list[Value], first: Index, lanes: int) -> Value:
        raise NotImplementedError


@dataclass(frozen=True)
class WeightedSum(Elementwise):
    multipliers: tuple[Place, ...]
    bias: Place  # as wide as the sum, with the zero points folded in

    def combine(self, operands: list[Value], first: Index, lanes: int) -> Value:
        total: Value = self.bias.entries(first, self.accumulator, lanes)
        for codes, multiplier in zip(operands, self.multipliers, strict=True):
            total += codes.to(self.accumulator) * per_channel(
                multiplier, first, lanes, self.accumulator
            )
        return total


@dataclass(frozen=True)
class Product(Elementwise):
    """Of centred codes. With one source, those are the result."""

    zero_points: tuple[Place, ...]

    def combine(self, operands: list[Value], first: Index, lanes: int) -> Value:
        a, *rest = (
            (codes - per_channel(zero, first, lanes)).to(self.accumulator)
            for codes, zero in zip(operands, self.zero_points, strict=True)
        )
        return a * rest[0] if rest else a
