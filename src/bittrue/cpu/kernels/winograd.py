"""Winograd convolution, a batch of tiles at a time, so that its stages stay in cache."""

from dataclasses import dataclass
from itertools import batched, product

import numpy as np

from bittrue.arith import winograd
from bittrue.arith.winograd import Tile
from bittrue.cpu.counting import ceil_divide, round_up
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place
from bittrue.cpu.kernels.product import LINE, Blocking, output_blocks, room_left
from bittrue.cpu.kernels.scaler import per_channel
from bittrue.cpu.llvm import Index, Value, join, least


@dataclass(frozen=True)
class Staging:
    """Scratch: shrunk tiles as [tap, tile, channel], then sums as [tile, tap, output]."""

    tiles: int  # a multiple of the register tile's rows
    channels: int  # padded to whole registers of 16-bit values
    tile_pitch: int
    tap_pitch: int
    sums_start: int
    sums_pitch: int

    @classmethod
    def of(cls, isa: Isa, tile: Tile, channels: int, tiles: int, vectors: int) -> "Staging":
        padded = round_up(channels, 2 * isa.lanes)
        tile_pitch = padded * np.dtype(isa.operand).itemsize
        lines = ceil_divide(tiles * tile_pitch, LINE) | 1  # odd, to spread over cache sets
        sums_pitch = tile.taps * vectors * isa.lanes * 4
        return cls(tiles, padded, tile_pitch, lines * LINE, tile.taps * lines * LINE, sums_pitch)

    @property
    def size(self) -> int:
        return self.sums_start + self.tiles * self.sums_pitch


@dataclass(frozen=True)
class Winograd(Kernel):
    source: Map  # its origin is the first tile's corner; the border covers the last one's overhang
    zero_point: Place  # int16 [channel]
    shrink: Place  # int16 [group, register of channels, tap, lane]
    weights: Place  # [group, block, tap]: each output's first sum and gain, then [step, bytes]
    bias: Place
    groups: int
    tile: Tile
    pools: bool  # whether it stores only the greatest of each 2x2 outputs
    operand: str  # the type of shrunk tiles
    blocking: Blocking
    staging: Staging
    epilogue: Epilogue

    def emit(self, f: Frame) -> None:
        output, batch = self.epilogue.sink.map, self.staging.tiles
        size, outputs = self.blocking.vectors * f.isa.lanes, output.channels // self.groups
        blocks = ceil_divide(outputs, size)
        tiles = ceil_divide(output.height, self._stored_span) * self._across
        tasks = ceil_divide(tiles, batch) * (self.groups * blocks)
        for task in f.share(tasks):
            group, block = task // blocks % self.groups, task % blocks
            first = task // (self.groups * blocks) * batch
            count = least(room_left(tiles, first, batch), batch)
            for _ in f.restage(task, blocks):
                for t in f.loop(count):
                    target = f.scratch + t * self.staging.tile_pitch
                    self._transform_input(f, first + t, group, target)
            skipped = group * round_up(outputs, f.isa.lanes) + block * size
            for channels in output_blocks(f, block, outputs, size):
                self._multiply(f, skipped, ceil_divide(channels, f.isa.lanes), count)
                for t in f.loop(count):
                    sums = f.scratch + self.staging.sums_start + t * self.staging.sums_pitch
                    for lane, width in f.blocks(channels, f.isa.lanes):
                        channel = group * outputs + block * size + lane
                        self._transform_output(f, first + t, sums + lane * 4, channel, width)

    @property
    def _inputs(self) -> int:
        return self.source.channels // self.groups

    @property
    def _stored_span(self) -> int:
        return self.tile.span // 2 if self.pools else self.tile.span

    @property
    def _across(self) -> Index:
        return ceil_divide(self.epilogue.sink.map.width, self._stored_span)

    def _corner(self, tile: Index, span: int) -> tuple[Index, Index]:
        return tile // self._across * span, tile % self._across * span

    def _transform_input(self, f: Frame, tile: Index, group: Index, target: Place) -> None:
        isa = f.isa.for_operand(self.operand)
        source, matrix, side = self.source, self.tile.input_matrix, self.tile.side
        lanes, reach = 2 * isa.lanes, range(self.tile.span + 2)
        corner = source.at(*self._corner(tile, self.tile.span), group * self._inputs)
        for register in f.loop(self.staging.channels // lanes):
            first = register * lanes
            zero = self.zero_point.entries(group * self._inputs + first, "int16", lanes)
            rows = (corner + first + source.pitch * y for y in reach)
            loaded = (
                [(row + x * source.pixel).load_as("int16", "uint8", lanes) for x in reach]
                for row in rows
            )
            across = [winograd.apply(matrix, row) for row in loaded]
            self._fetch_ahead(source, corner, first, lanes, len(reach), self.tile.span)
            shrink = self.shrink + (group * self.staging.channels + first) * (2 * self.tile.taps)
            out = target + first * np.dtype(isa.operand).itemsize
            pending: dict[int, Value] = {}
            for x, column in enumerate(zip(*across, strict=True)):
                for y, value in enumerate(winograd.apply(matrix, column)):
                    if weight := sum(matrix[y]) * sum(matrix[x]):  # most taps cancel the zero point
                        value -= zero * weight
                    tap = y * side + x
                    pending[tap] = isa.shrink(
                        value, (shrink + tap * lanes * 2).load("int16", lanes)
                    )
                    if (
                        len(pending) == 2 or tap == self.tile.taps - 1
                    ):  # two narrow as cheaply as one
                        codes = join(list(pending.values())).clip(-128, 127).to(isa.operand)
                        codes += isa.tile_offset
                        for index, stored in enumerate(pending):
                            (out + stored * self.staging.tap_pitch).store(
                                codes.part(index * lanes, lanes)
                            )
                        pending.clear()

    def _multiply(self, f: Frame, skipped: Index, vectors: int, count: Index) -> None:
        """With the weights that follow those of so many outputs."""
        staging, blocking, lanes = self.staging, self.blocking, f.isa.lanes
        steps, register = ceil_divide(self._inputs, DEPTH), lanes * 4
        output_bytes = self.tile.taps * (steps + 2) * 4
        offsets = [row * staging.tile_pitch for row in range(blocking.rows)]
        for tap in f.loop(self.tile.taps):
            weights = self.weights + (
                skipped * output_bytes + tap * ((steps + 2) * vectors * register)
            )
            for part in f.loop(ceil_divide(count, blocking.rows)):
                first = part * blocking.rows
                sums = [
                    per_channel(weights, v * lanes, lanes) for v in range(vectors)
                ] * blocking.rows
                rows = f.scratch + (tap * staging.tap_pitch + first * staging.tile_pitch), offsets
                ahead = weights + blocking.lead + part * steps * blocking.prefetch_rate
                matrix = weights + 2 * vectors * register
                blocking.accumulate(f, sums, self.operand, rows, matrix, steps, ahead)
                gains = [per_channel(weights, (vectors + v) * lanes, lanes) for v in range(vectors)]
                target = f.scratch + (staging.sums_start + first * staging.sums_pitch)
                target += tap * (blocking.vectors * register)
                for index, total in enumerate(sums):
                    row, v = divmod(index, vectors)
                    (target + (row * staging.sums_pitch + v * register)).store(total * gains[v])

    def _transform_output(
        self, f: Frame, tile: Index, sums: Place, first: Index, count: int
    ) -> None:
        output, matrix, side, lanes = (
            self.epilogue.sink.map,
            self.tile.output_matrix,
            self.tile.side,
            f.isa.lanes,
        )
        pitch = self.blocking.vectors * lanes * 4
        columns = (
            [(sums + (y * side + x) * pitch).load("int32", lanes) for y in range(side)]
            for x in range(side)
        )
        down = [winograd.apply(matrix, column) for column in columns]
        bias = per_channel(self.bias, first, lanes)
        grid = [
            [total + bias for total in winograd.apply(matrix, row)]
            for row in zip(*down, strict=True)
        ]
        for _ in range(2 * self.pools):  # along each axis in turn
            grid = [
                [a.clip(b, None) for a, b in batched(line, 2, strict=True)]
                for line in zip(*grid, strict=True)
            ]
        pixels = [Pixel(y, x, [each]) for y, line in enumerate(grid) for x, each in enumerate(line)]
        row, column = self._corner(tile, len(grid))
        room = room_left(output.height, row, len(grid)), room_left(output.width, column, len(grid))
        self._fetch_ahead(output, output.at(row, column), first, lanes, len(grid), len(grid))
        self.epilogue.emit(f, (row, column, first), count, pixels, room)

    def _fetch_ahead(
        self, stored: Map, corner: Place, first: Index, channels: int, rows: int, span: int
    ) -> None:
        """These channels' share of the tile one batch on, which no hardware prefetcher foresees."""
        start = corner + (self.staging.tiles * stored.pixel + first * stored.itemsize) * span
        for y, byte in product(range(rows), range(0, channels * stored.itemsize * span, LINE)):
            (start + stored.pitch * y + byte).prefetch()
