"""Depthwise convolution. A lane holds one channel of several rows, for one dot product."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place
from bittrue.cpu.kernels.product import room_left, unrolled
from bittrue.cpu.llvm import Index, Value

UNROLLED_ROWS = 4  # in a loop, all of a patch's sums would need their registers at once


@dataclass(frozen=True)
class Patch:
    """The outputs that are summed in registers together, and the window that each has."""

    down: int  # above 1 only if the window has no vertical stride or dilation
    across: int
    vectors: int  # of channels
    depth: int  # input rows in one lane
    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]

    @property
    def input_rows(self) -> int:
        return self.kernel[0] + self.down - 1

    def uses(self) -> list[tuple[int, list[tuple[int, int]]]]:
        """Each input column, with the outputs that it adds to and its kernel column for each."""
        uses: dict[int, list[tuple[int, int]]] = {}
        for x, k in product(range(self.across), range(self.kernel[1])):
            uses.setdefault(x * self.strides[1] + k * self.dilations[1], []).append((x, k))
        return sorted(uses.items())


@dataclass(frozen=True)
class Depthwise(Kernel):
    source: Map  # its origin is the first window's corner
    weights: Place  # [register of channels, stack of rows, output row, column, lane], 4 bytes each
    bias: Place
    accumulator: str
    patch: Patch
    epilogue: Epilogue

    def loosened(self, isa: Isa) -> Self:
        source, epilogue = (
            self.source.loosened(),
            self.epilogue.loosened(self.patch.vectors * isa.lanes),
        )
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
            for first, count in f.blocks(output.channels, patch.vectors * f.isa.lanes):
                vectors = ceil_divide(count, f.isa.lanes)
                sums = self._sum(f, row, column, first, vectors)
                pixels = [
                    Pixel(*divmod(n, patch.across), sums[n * vectors : (n + 1) * vectors])
                    for n in range(patch.down * patch.across)
                ]
                self.epilogue.emit(f, (row, column, first), count, pixels, room)

    def _sum(self, f: Frame, row: Index, column: Index, first: Index, vectors: int) -> list[Value]:
        """By output row, column and vector."""
        source, patch, lanes = self.source, self.patch, f.isa.lanes
        columns, row_step = patch.kernel[1], source.pitch * patch.dilations[0]
        starts = [first + v * lanes for v in range(vectors)]
        sums = [self.bias.entries(start, self.accumulator, lanes) for start in starts]
        sums *= patch.down * patch.across
        corner = source.at(row * patch.strides[0], column * patch.strides[1], first)
        stack_bytes = patch.down * columns * 4  # for each channel
        channel_bytes = ceil_divide(patch.input_rows, patch.depth) * stack_bytes
        few = unrolled(patch.input_rows, patch.depth, UNROLLED_ROWS) if patch.depth > 1 else []
        for top, count in few or f.blocks(patch.input_rows, patch.depth, sums):
            rows = [corner + (top + y) * row_step for y in range(count)]
            here = self.weights + top // patch.depth * (stack_bytes * lanes)
            taps = [self._taps(here + start * channel_bytes, lanes) for start in starts]
            for offset, uses in patch.uses():
                places = (start + offset * source.pixel for start in rows)
                loaded = [place.load(source.dtype, vectors * lanes) for place in places]
                stacks = f.isa.stack_all(loaded) if patch.depth > 1 else [_widened(loaded[0])]
                for (v, stacked), (x, k), y in product(enumerate(stacks), uses, range(patch.down)):
                    n, tap = (y * patch.across + x) * vectors + v, taps[v][y * columns + k]
                    if patch.depth == 1:
                        sums[n] += (stacked * tap).to(self.accumulator)
                    else:
                        sums[n] = f.isa.dot_lanes(sums[n], stacked, tap)
        return sums

    def _taps(self, weights: Place, lanes: int) -> list[Value]:
        """One stack's, by output row and column."""
        count = self.patch.down * self.patch.kernel[1]
        taps = [(weights + n * 4 * lanes).load("int32", lanes) for n in range(count)]
        if (
            self.patch.depth == self.source.itemsize == 1
        ):  # tells LLVM that a narrow product will do
            return [tap.to("int16").to("int32") for tap in taps]
        return taps


def _widened(codes: Value) -> Value:
    return codes.to("int32", signed=False)
