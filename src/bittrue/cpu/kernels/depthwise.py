"""Depthwise convolution. A lane holds one channel of several rows, for one dot product."""

from dataclasses import dataclass, replace
from typing import Self

from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place
from bittrue.cpu.kernels.product import room_left
from bittrue.cpu.llvm import Index, Value


@dataclass(frozen=True)
class Patch:
    """The outputs that are summed in registers together, and the window that each has."""

    down: int  # above 1 only if the window has no vertical stride or dilation
    across: int
    depth: int  # input rows in one lane
    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]

    @property
    def input_rows(self) -> int:
        return self.kernel[0] + self.down - 1


@dataclass(frozen=True)
class Depthwise(Kernel):
    source: Map  # its origin is the first window's corner
    weights: Place  # [register of channels, stack of rows, output row, column, lane], 4 bytes each
    bias: Place
    accumulator: str
    patch: Patch
    epilogue: Epilogue

    def loosened(self, isa: Isa) -> Self:
        source, epilogue = self.source.loosened(), self.epilogue.loosened(isa.lanes)
        return replace(self, source=source, epilogue=epilogue)

    def emit(self, f: Frame) -> None:
        output, patch = self.epilogue.sink.map, self.patch
        across = ceil_divide(output.width, patch.across)
        for task in f.share(ceil_divide(output.height, patch.down) * across):
            row, column = task // across * patch.down, task % across * patch.across
            room = (
                room_left(output.height, row, patch.down),
                room_left(output.width, column, patch.across),
            )
            for first, count in f.blocks(output.channels, f.isa.lanes):
                sums = self._sum(f, row, column, first)
                pixels = [Pixel(*divmod(n, patch.across), [total]) for n, total in enumerate(sums)]
                self.epilogue.emit(f, (row, column, first), count, pixels, room)

    def _sum(self, f: Frame, row: Index, column: Index, first: Index) -> list[Value]:
        source, patch, lanes = self.source, self.patch, f.isa.lanes
        columns, row_step = patch.kernel[1], source.pitch * patch.dilations[0]
        sums = [self.bias.entries(first, self.accumulator, lanes)] * (patch.down * patch.across)
        corner = source.at(row * patch.strides[0], column * patch.strides[1], first)
        stack_bytes = patch.down * columns * 4  # for each channel
        weights = self.weights + first * (ceil_divide(patch.input_rows, patch.depth) * stack_bytes)
        uses: dict[int, list[tuple[int, int]]] = {}  # an input column's outputs and kernel columns
        for x in range(patch.across):
            for k in range(columns):
                uses.setdefault(x * patch.strides[1] + k * patch.dilations[1], []).append((x, k))
        for top, count in f.blocks(patch.input_rows, patch.depth, sums):
            rows = [corner + (top + y) * row_step for y in range(count)]
            here = weights + top // patch.depth * (stack_bytes * lanes)
            taps = [
                (here + n * 4 * lanes).load("int32", lanes) for n in range(patch.down * columns)
            ]
            if patch.depth == source.itemsize == 1:  # tells LLVM that a narrower product will do
                taps = [tap.to("int16").to("int32") for tap in taps]
            for offset in sorted(uses):
                loaded = [(r + offset * source.pixel).load(source.dtype, lanes) for r in rows]
                stacked = (
                    loaded[0].to("int32", signed=False) if patch.depth == 1 else f.isa.stack(loaded)
                )
                for x, k in uses[offset]:
                    for y in range(patch.down):
                        n, tap = y * patch.across + x, taps[y * columns + k]
                        if patch.depth == 1:
                            sums[n] += (stacked * tap).to(self.accumulator)
                        else:
                            sums[n] = f.isa.dot_lanes(sums[n], stacked, tap)
        return sums
