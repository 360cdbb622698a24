"""Maximum and mean over the part of each window that lies on the map."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self, cast

from bittrue.cpu.counting import ceil_divide, vector_width
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.axis import Axis
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place
from bittrue.cpu.kernels.product import output_blocks
from bittrue.cpu.kernels.scaler import (
    DividingScaler,
    IntegerScaler,
    OffsetScaler,
    Scaler,
    per_channel,
)
from bittrue.cpu.llvm import Index, Value, least, most


@dataclass(frozen=True)
class Pool(Kernel):
    source: Map
    axes: tuple[Axis, Axis]

    def taps(self, f: Frame, row: Index, column: Index, carried: list[Value]) -> Iterator[Place]:
        """The address of each pixel of one window."""
        for y in self.rows(f, row, carried):
            yield from self.pixels(f, y, column, carried)

    def rows(self, f: Frame, row: Index, carried: list[Value]) -> Iterator[Index]:
        down, _ = self.axes
        top, bottom = down.taps_within(row, 0, self.source.height)
        for y in f.loop(bottom, carried, top):
            yield down.start(row) + y * down.dilation

    def pixels(self, f: Frame, y: Index, column: Index, carried: list[Value]) -> Iterator[Place]:
        _, across = self.axes
        left, right = across.taps_within(column, 0, self.source.width)
        for x in f.loop(right, carried, left):
            yield self.source.at(y, across.start(column) + x * across.dilation)


@dataclass(frozen=True)
class MaxPool(Pool):
    target: Map
    unrolled: tuple[int, ...]  # the kernel, if it is small and dense, and always meets the map

    def emit(self, f: Frame) -> None:
        source = self.source
        for row in f.share(self.target.height):
            for column in f.loop(self.target.width):
                for first, count in f.blocks(source.channels, 4 * f.isa.lanes // source.itemsize):
                    lanes = vector_width(count)
                    greatest = [f.constant(0, source.dtype, lanes)]
                    for pixel in self.taps(f, row, column, greatest):
                        codes = (pixel + first * source.itemsize).load(source.dtype, lanes)
                        greatest[0] = codes.clip(greatest[0], None, signed=False)
                    self.target.at(row, column, first).store(greatest[0].part(0, count))

    def taps(self, f: Frame, row: Index, column: Index, carried: list[Value]) -> Iterator[Place]:
        """Without loops where it can: an edge pixel taken twice changes no maximum."""
        (down, across), source = self.axes, self.source
        if not self.unrolled:
            yield from super().taps(f, row, column, carried)
            return
        rows = [
            least(most(down.start(row) + y, 0), source.height - 1) for y in range(self.unrolled[0])
        ]
        columns = [
            least(most(across.start(column) + x, 0), source.width - 1)
            for x in range(self.unrolled[1])
        ]
        yield from (source.at(y, x) for y in rows for x in columns)


@dataclass(frozen=True)
class AveragePool(Pool):
    zero_point: Place
    accumulator: str
    row_accumulator: str
    count_padding: bool
    least_count: int | None  # if the scaler has each count's factors in turn, from this one on
    epilogue: Epilogue

    def loosened(self, isa: Isa) -> Self:
        size = 4 * isa.lanes
        return replace(
            self, source=self.source.loosened(size), epilogue=self.epilogue.loosened(size)
        )

    def emit(self, f: Frame) -> None:
        output, size = self.epilogue.sink.map, 4 * f.isa.lanes
        blocks = ceil_divide(output.channels, size)
        for task in f.share(output.height * blocks):
            row, first = task // blocks, task % blocks * size
            for count in output_blocks(f, task % blocks, output.channels, size):
                for column in f.loop(output.width):
                    pixel = Pixel(0, 0, self._sums(f, row, column, first, count))
                    counted = f.value(most(self._count(row, column, self.count_padding), 1))
                    epilogue = replace(self.epilogue, scaler=self._scaler(counted))
                    epilogue.emit(f, (row, column, first), count, [pixel], (1, 1))

    def _sums(self, f: Frame, row: Index, column: Index, first: Index, count: int) -> list[Value]:
        source, lanes = self.source, f.isa.lanes
        width = max(vector_width(count), lanes)
        total = [f.constant(0, self.accumulator, width)]
        for y in self.rows(f, row, total):
            line = [f.constant(0, self.row_accumulator, width)]
            for pixel in self.pixels(f, y, column, line):
                place = pixel + first * source.itemsize
                line[0] += place.load_as(self.row_accumulator, source.dtype, width)
            total[0] += line[0].to(self.accumulator, signed=source.dtype == "int32")
        wide = "int64" if self.accumulator == "int64" else "int32"
        taps = f.value(self._count(row, column, False)).to(wide)
        return [
            total[0].part(start, lanes).to(wide, signed=False)
            - per_channel(self.zero_point, first + start, lanes, wide) * taps
            for start in range(0, count, lanes)
        ]

    def _scaler(self, count: Value) -> Scaler:
        scaler = self.epilogue.scaler
        if self.least_count is None:
            return DividingScaler(cast(IntegerScaler, scaler), count)
        skipped = (count - self.least_count) * self.source.channels
        return OffsetScaler(cast(Scaler, scaler), skipped)

    def _count(self, row: Index, column: Index, pads: bool) -> Index:
        count: Index = 1
        for axis, position, size in zip(
            self.axes, (row, column), (self.source.height, self.source.width), strict=True
        ):
            low, high = (0 - axis.before, size + axis.after) if pads else (0, size)
            first, stop = axis.taps_within(position, low, high)
            count = count * (stop - first)
        return count
