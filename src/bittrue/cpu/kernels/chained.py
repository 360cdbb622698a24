"""A direct layer and the depthwise one after it. The map between them is never stored whole."""

from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.cells import CELL_BYTES, Cells, Reach
from bittrue.cpu.kernels.direct import Direct
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Place, known
from bittrue.cpu.kernels.product import LINE, output_blocks
from bittrue.cpu.llvm import Index, Pointer, Value, least, most


@dataclass(frozen=True)
class Chained(Kernel):
    """A task is one block of channels in one band of rows, on which the two layers take turns.

    Scratch holds a ring of the direct layer's latest rows, and a row of padding.
    """

    direct: Direct  # its sink has no memory
    cells: Cells
    down: Reach
    across: Reach
    weights: Place  # [vector of channels, kernel row, layout, lane]
    bias: Place
    band: int
    turn: int  # output rows
    columns: int  # outputs that are summed in registers together
    epilogue: Epilogue

    def scratch_bytes(self, isa: Isa) -> int:
        return (self._ring_rows + 1) * self._row_bytes(isa)

    @property
    def _ring_rows(self) -> int:
        return (self.turn - 1) * self.down.stride + self.down.kernel

    @property
    def _sizes(self) -> tuple[int, int]:
        """Of the map between the layers."""
        return self.direct.epilogue.sink.map.sizes

    @property
    def _strips(self) -> Index:
        return ceil_divide(self._sizes[1], self.direct.blocking.rows)

    @property
    def _span(self) -> tuple[range, list[int]]:
        return self.cells.span(self.across, self._sizes[1], known(self.epilogue.sink.map.width))

    def _row_bytes(self, isa: Isa) -> int:
        return len(self._span[0]) * self.cells.pitch(isa)

    def _row(self, f: Frame, place: Index) -> Pointer:
        start = f.scratch + place * self._row_bytes(f.isa)
        return self.cells.place(f.isa, start, -self._span[0].start)

    def _rows_for(self, outputs: Index) -> Index:
        """The direct layer's rows that so many rows of outputs reach into."""
        down = self.down
        return least((outputs - 1) * down.stride + (down.kernel - down.before), self._sizes[0])

    def emit(self, f: Frame) -> None:
        output, size = self.epilogue.sink.map, self.cells.vectors * f.isa.lanes
        blocks = ceil_divide(output.channels, size)
        for task in f.share(ceil_divide(output.height, self.band) * blocks):
            block, top = task % blocks, task // blocks * self.band
            bottom = least(top + self.band, output.height)
            start = most(top * self.down.stride - self.down.before, 0)
            self._fill_padding(f, block * size)
            for count in output_blocks(f, block, output.channels, size):
                made = [f.value(start)]
                for turn in f.loop(ceil_divide(bottom - top, self.turn), made):
                    first = top + turn * self.turn
                    stop = least(first + self.turn, bottom)
                    for row in f.loop(self._rows_for(stop), start=made[0]):
                        self._make_row(f, row, row - start, block, count)
                    for row in f.loop(stop, start=first):
                        self._slide(f, row, row - top, block * size, count)
                    made[0] = f.value(self._rows_for(stop))

    def _fill_padding(self, f: Frame, first: Index) -> None:
        (whole, padding), isa, cells = self._span, f.isa, self.cells
        for v in range(cells.vectors):
            zeros = cells.entries(isa, cells.zero_point, first + v * isa.lanes)
            for place in f.loop(self._ring_rows):
                for cell in padding:
                    cells.place(isa, self._row(f, place), cell, v).store(zeros)
            for n in f.loop(len(whole)):
                cells.place(isa, self._row(f, self._ring_rows), n + whole.start, v).store(zeros)

    def _make_row(self, f: Frame, row: Index, done: Index, block: Index, count: int) -> None:
        direct, cells, ring = self.direct, self.cells, self._row(f, row % self._ring_rows)
        for column, pixels in f.blocks(self._sizes[1], direct.blocking.rows):
            fitted = replace(direct, blocking=replace(direct.blocking, rows=pixels))
            sheet = done * self._strips + column // direct.blocking.rows
            sums = fitted.sums(f, (row, column), 0, block, count, sheet)
            target = cells.place(f.isa, ring, column // cells.size)
            first = block * (cells.vectors * f.isa.lanes)
            cells.store(f, direct.epilogue, first, sums, target)

    def _slide(self, f: Frame, row: Index, done: Index, first: Index, count: int) -> None:
        lanes, cells = f.isa.lanes, self.cells
        row_bytes = len(self.across.layouts(cells.size)) * lanes * CELL_BYTES
        vector_bytes = self.down.kernel * row_bytes
        weights = self.weights + first * (vector_bytes // lanes)
        rate = ceil_divide(cells.vectors * vector_bytes, self.band)
        for byte in range(0, rate, LINE):
            (weights + done * rate + (cells.vectors * vector_bytes + byte)).prefetch()
        lines = [self._input_row(f, row, y) for y in range(self.down.kernel)]
        for column, outputs in f.blocks(known(self.epilogue.sink.map.width), self.columns):
            sums = [
                [self.bias.entries(first + start, "int32", lanes)] * outputs
                for start in range(0, count, lanes)
            ]
            for (v, totals), (y, line) in product(enumerate(sums), enumerate(lines)):
                corner = cells.place(f.isa, line, column * self.across.stride // cells.size)
                self._add_row(f, totals, corner, v, weights + (v * vector_bytes + y * row_bytes))
            pixels = [Pixel(0, x, each) for x, each in enumerate(zip(*sums, strict=True))]
            self.epilogue.emit(f, (row, column, first), count, pixels, (1, outputs))

    def _input_row(self, f: Frame, output: Index, tap: int) -> Pointer:
        row = f.value(output * self.down.stride + (tap - self.down.before))
        is_on_map = (row > -1) & (row < self._sizes[0])
        return self._row(f, is_on_map.select(row % self._ring_rows, self._ring_rows))

    def _add_row(
        self, f: Frame, totals: list[Value], corner: Pointer, v: int, weights: Place
    ) -> None:
        """Each output takes its first cell before any takes its second, so that none waits."""
        isa, size = f.isa.for_operand(self.cells.operand), self.cells.size
        factors = {
            taps: weights.entries(n * isa.lanes, "int32", isa.lanes)
            for n, taps in enumerate(self.across.layouts(size))
        }
        cell = cache(partial(self.cells.load, isa, corner))
        reads = (enumerate(self.across.reads(x, size)) for x in range(len(totals)))
        for _, x, (column, taps) in sorted(
            (n, x, r) for x, each in enumerate(reads) for n, r in each
        ):
            totals[x] = isa.dot_lanes(totals[x], cell(column, v), factors[taps])
