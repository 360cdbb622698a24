"""Direct convolution on tile registers: strips of 32 pixels times blocks of 32 outputs.

A tile's rows are evenly spaced in memory, so the output is walked as one line of positions, with
`period` of them from a row's start to the next one's. Those past a row's end are never stored.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from bittrue.cpu.counting import ceil_divide, round_up
from bittrue.cpu.isa import DEPTH
from bittrue.cpu.isa.matrix import ROW_BYTES, ROWS, Tiles, tile_registers
from bittrue.cpu.kernels.direct import Runs
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place
from bittrue.cpu.kernels.product import LINE, output_blocks
from bittrue.cpu.llvm import Index, Pointer, Value, least

SIDE = 2  # tiles of sums, along the pixels and along the outputs
LANES = ROW_BYTES // 4
STRIP, BLOCK = SIDE * ROWS, SIDE * LANES
CODE_TILES, WEIGHT_TILES = SIDE * SIDE, SIDE * SIDE + SIDE  # the first of each; sums come before
FINISHED_TOGETHER = 4  # pixels
SUMS_PITCH = SIDE * ROW_BYTES
SCRATCH_BYTES = (STRIP + FINISHED_TOGETHER) * SUMS_PITCH


@dataclass(frozen=True)
class MatrixDirect(Kernel):
    """A strip's sums wait in scratch, and become codes between the next strip's products."""

    source: Map  # its origin is the first window's corner, in the border
    weights: Place  # [group, block, run, step, bytes]
    bias: Place
    groups: int
    runs: Runs  # of whole tile rows
    period: Index  # a multiple of a tile's rows, unless the source's rows follow at that period
    positions: Index  # up to the last output
    chunk: Index  # strips that take each block of weights in turn
    prefetch_lines: int  # with each tile of depth
    prefetch_rate: Index  # bytes by which each moves the prefetch on
    lead: int  # bytes by which the prefetch runs ahead of the weights in use
    epilogue: Epilogue

    def emit(self, f: Frame) -> None:
        outputs = self.epilogue.sink.map.channels // self.groups
        blocks, strips = ceil_divide(outputs, BLOCK), ceil_divide(self.positions, STRIP)
        with tile_registers(f, f.isa) as tiles:
            for task in f.share(ceil_divide(strips, self.chunk) * (self.groups * blocks)):
                group, block = task // blocks % self.groups, task % blocks
                first = task // (self.groups * blocks) * self.chunk
                stop = least(first + self.chunk, strips)
                for count in output_blocks(f, block, outputs, BLOCK):
                    self._block(f, tiles, group, block, count, first, stop)

    def _block(
        self,
        f: Frame,
        tiles: Tiles,
        group: Index,
        block: Index,
        count: int,
        first: Index,
        stop: Index,
    ) -> None:
        inputs = self.source.channels // self.groups
        outputs = self.epilogue.sink.map.channels // self.groups
        channel, vectors = group * outputs + block * BLOCK, ceil_divide(count, LANES)
        skipped = group * round_up(outputs, LANES) + block * BLOCK
        weights = self.weights + skipped * (self.runs.all_steps * DEPTH)
        sums, steps = list(product(range(SIDE), range(vectors))), self.runs.all_steps // ROWS
        cursor = f.local(8)  # the first position that is not stored yet
        cursor.store(f.value(first * STRIP))
        for strip in f.loop(stop, start=first):
            windows = [self._window(strip * SIDE + n, group * inputs) for n in range(SIDE)]
            for n, v in sums:
                tiles.load(n * SIDE + v, self.bias + (channel + v * LANES) * 4, 0)
            for step, offset in self._steps(f):
                here = weights + step * (vectors * ROWS * ROW_BYTES)
                self._multiply(tiles, [window + offset for window in windows], here, vectors)
                fetched = ((strip - first) * steps + step) * self.prefetch_rate
                for line in range(self.prefetch_lines):
                    (weights + (fetched + (self.lead + line * LINE))).prefetch()
                self._finish(f, cursor, strip - 1, (step + 1) * STRIP // steps, channel, count)
            for n, v in sums:
                target = f.scratch + (n * ROWS * SUMS_PITCH + v * ROW_BYTES)
                tiles.store(n * SIDE + v, target, SUMS_PITCH)
        self._finish(f, cursor, stop - 1, STRIP, channel, count)

    def _window(self, tile: Index, channel: Index) -> Place:
        """Where a tile's first row starts. One that lies past the last output repeats the last."""
        position, (down, across) = least(tile * ROWS, self._last_tile * ROWS), self.runs.strides
        row, column = position // self.period, position % self.period
        return self.source.at(row * down, column * across, channel)

    @property
    def _last_tile(self) -> Index:
        return ceil_divide(self.positions, ROWS) - 1

    def _steps(self, f: Frame) -> Iterator[tuple[Index, Index]]:
        """Each tile of depth: its number, and its offset in a window."""
        runs, source, steps = self.runs, self.source, self.runs.steps // ROWS
        for y in f.loop(runs.down):
            for x in f.loop(runs.across):
                start = y * runs.dilations[0] * source.pitch + x * runs.dilations[1] * source.pixel
                for step in f.loop(steps):
                    yield (y * runs.across + x) * steps + step, start + step * ROW_BYTES

    def _multiply(self, tiles: Tiles, codes: list[Pointer], weights: Pointer, vectors: int) -> None:
        """Tiles are not renamed, so each load comes as late as it can."""
        for n, start in enumerate(codes):
            tiles.load(CODE_TILES + n, start, self.runs.strides[1] * self.source.pixel)
            for v in range(vectors):
                if n == 0:
                    tiles.load(WEIGHT_TILES + v, weights + v * ROW_BYTES, vectors * ROW_BYTES)
                tiles.multiply(n * SIDE + v, CODE_TILES + n, WEIGHT_TILES + v)

    def _finish(
        self, f: Frame, cursor: Pointer, strip: Index, share: Index, channel: Index, count: int
    ) -> None:
        """Store the codes of the strip in scratch, until `share` of its positions are done."""
        start, left = strip * STRIP, f.local(8)
        goal, end = (least(start + n, self.positions) for n in (share, STRIP))
        for _ in f.when(cursor.load("int64") < goal):
            for _ in f.repeat(left):
                position = cursor.load("int64")
                sums = f.scratch + (position - start) * SUMS_PITCH
                following = self._finish_some(f, sums, position, end, channel, count)
                cursor.store(following)
                left.store(f.value(goal) - following)

    def _finish_some(
        self, f: Frame, sums: Pointer, position: Value, end: Index, channel: Index, count: int
    ) -> Value:
        """Store a few pixels of one row, and give the position after them."""
        row, column = position // self.period, position % self.period
        in_row = f.value(self.epilogue.sink.map.width) - column
        room = least(in_row, f.value(end) - position)
        for _ in f.when(room > 0):
            offsets = range(0, count * 4, ROW_BYTES)
            pixels = [
                Pixel(0, n, [(sums + (n * SUMS_PITCH + at)).load("int32", LANES) for at in offsets])
                for n in range(FINISHED_TOGETHER)
            ]
            self.epilogue.emit(f, (row, column, channel), count, pixels, (1, room))
        next_row = (row + 1) * self.period
        following = (in_row > FINISHED_TOGETHER).select(position + FINISHED_TOGETHER, next_row)
        return following.clip(None, end)
