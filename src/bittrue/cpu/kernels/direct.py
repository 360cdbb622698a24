"""Direct convolution: strips of pixels times blocks of output channels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched, product
from typing import Self

from bittrue.cpu.counting import ceil_divide, round_up
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.isa.instruction import sum_groups
from bittrue.cpu.kernels.axis import Axis
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place, loose
from bittrue.cpu.kernels.pairing import Pairing
from bittrue.cpu.kernels.product import (
    LINE,
    UNROLLED_STEPS,
    Blocking,
    output_blocks,
    room_left,
)
from bittrue.cpu.llvm import Index, Pointer, Value, join, least


@dataclass(frozen=True)
class Runs:
    """A window as runs of adjacent bytes: one a kernel row, or one a tap if it has gaps."""

    down: int
    across: int
    steps: int  # in each run
    dilations: tuple[int, ...]
    strides: tuple[int, ...]
    fold: int = 1  # lanes of each output, which makes a step so many times as deep

    @property
    def all_steps(self) -> int:
        return self.down * self.across * self.steps


Taken = Sequence[tuple[Index, Index]]  # the first run and the one after the last, down and across


@dataclass(frozen=True)
class Skips:
    """Runs that meet only padding are left out, and so is their part of the bias."""

    down: Axis | None
    across: Axis | None
    parts: Place  # [run down, run across, output]: of all runs above and to the left


@dataclass(frozen=True)
class Direct(Kernel):
    """A uint16 input is read as bytes: its low and its high bytes each get vectors of sums."""

    source: Map  # its origin is the first window's corner, in the border
    weights: Place  # [group, block, run, step, bytes]
    bias: Place  # as wide as the sums, with all zero points folded in
    groups: int
    runs: Runs
    skips: Skips | None
    pairing: Pairing | None
    blocking: Blocking
    chunk: Index  # strips that take each block of weights in turn, while they stay in cache
    epilogue: Epilogue

    def loosened(self, isa: Isa) -> Self:
        if self.groups > 1 or self.runs.steps <= UNROLLED_STEPS:  # short sums would feel the cost
            return self
        steps, together = self.runs.steps, isa.for_operand(self.source.dtype).steps_together
        return replace(
            self,
            source=self.source.loosened(),
            runs=replace(self.runs, steps=loose(steps, together)),
            blocking=replace(self.blocking, lead=loose(self.blocking.lead)),
            epilogue=self.epilogue.loosened(self._block(isa)),
        )

    @property
    def scratch_bytes(self) -> int:
        return self.pairing.scratch_bytes if self.pairing else 0

    def _block(self, isa: Isa) -> int:
        return self.blocking.vectors // planes(self.source) * isa.lanes

    def emit(self, f: Frame) -> None:
        output, pairing = self.epilogue.sink.map, self.pairing
        blocks = ceil_divide(output.channels // self.groups, self._block(f.isa))
        chunks = ceil_divide(output.height * self._across, self.chunk)
        for task in f.share(chunks * (self.groups * blocks)):
            place = task // (self.groups * blocks), task // blocks % self.groups, task % blocks
            if pairing is None:
                self._emit_task(f, *place)
                continue
            for is_first in f.restage(task, blocks):
                for _ in f.when(is_first):
                    pairing.choose(f, self.blocking)
                for _ in f.when(pairing.is_chosen(f)):
                    self._stage_chunk(f, pairing, place[0])
            for _ in f.when(pairing.is_chosen(f)):
                self._emit_task(f, *place)
            for _ in f.when(pairing.is_chosen(f) ^ 1):
                self._without(pairing)._emit_task(f, *place)

    def _without(self, pairing: Pairing) -> Self:
        """The same tasks by the plain product."""
        chunk = self.chunk * pairing.rows // pairing.plain.rows
        return replace(self, pairing=None, blocking=pairing.plain, chunk=chunk)

    def _strips(self, chunk: Index) -> tuple[Index, Index]:
        first = chunk * self.chunk
        return first, least(first + self.chunk, self.epilogue.sink.map.height * self._across)

    def _emit_task(self, f: Frame, chunk: Index, group: Index, block: Index) -> None:
        output, size = self.epilogue.sink.map, self._block(f.isa)
        outputs, (first, stop) = output.channels // self.groups, self._strips(chunk)
        for count in output_blocks(f, block, outputs, size):
            for strip in f.loop(stop, start=first):
                row, column = self._corner(strip)
                corner = row, column, group * outputs + block * size
                self._claim_outputs(f, output.at(*corner), count)
                pixels = self.sums(f, (row, column), group, block, count, strip - first)
                room = 1, room_left(output.width, column, self.blocking.rows)
                self.epilogue.emit(f, corner, count, pixels, room)

    def _claim_outputs(self, f: Frame, target: Place, count: int) -> None:
        """Their lines arrive while the sums are taken."""
        output = self.epilogue.sink.map
        if not f.isa.is_microcontroller and count >= 2 * f.isa.lanes:
            for n, byte in product(range(self.blocking.rows), range(0, count, LINE)):
                (target + (n * output.pixel + byte)).prefetch_to_write()

    @property
    def _across(self) -> Index:
        return ceil_divide(self.epilogue.sink.map.width, self.blocking.rows)

    def _corner(self, strip: Index) -> tuple[Index, Index]:
        return strip // self._across, strip % self._across * self.blocking.rows

    def _window(self, row: Index, column: Index) -> Place:
        return self.source.at(row * self.runs.strides[0], column * self.runs.strides[1])

    def _run(self, window: Place, y: Index, x: Index) -> Place:
        (down, across), source = self.runs.dilations, self.source
        return window + y * down * source.pitch + x * across * source.pixel

    def _stage_chunk(self, f: Frame, pairing: Pairing, chunk: Index) -> None:
        first, stop = self._strips(chunk)
        pairing.clear(f)
        for strip in f.loop(stop, start=first):
            self._stage(f, pairing, strip, strip - first)

    def _stage(self, f: Frame, pairing: Pairing, strip: Index, sheet: Index) -> None:
        """Pixels past the map's edge repeat the last, lest they bring any codes from elsewhere."""
        row, column = self._corner(strip)
        last = room_left(self.epilogue.sink.map.width, column, pairing.rows) - 1
        windows = [self._window(row, column + least(n, last)) for n in range(pairing.rows)]

        def places(run: Index) -> list[Pointer]:
            y, x = run // self.runs.across, run % self.runs.across
            return [self._run(window, y, x) for window in windows]

        pairing.stage(f, sheet, places)

    def _taken(self, row: Index, column: Index) -> Taken:
        skips, runs, source = self.skips, self.runs, self.source
        taken: list[tuple[Index, Index]] = [(0, runs.down), (0, runs.across)]
        if skips and skips.down:
            taken[0] = skips.down.taps_on_map(row, 1, source.height)
        if skips and skips.across:
            taken[1] = skips.across.taps_on_map(column, self.blocking.rows, source.width)
        return taken

    def _bias(self, taken: Taken, channel: Index, dtype: str, lanes: int) -> Value:
        bias: Value = self.bias.entries(channel, dtype, lanes)
        if self.skips is None:
            return bias
        ((top, bottom), (left, right)), runs, parts = taken, self.runs, self.skips.parts

        def part(y: Index, x: Index) -> Value:
            first = (y * (runs.across + 1) + x) * self.epilogue.sink.map.channels + channel
            entries: Value = parts.entries(first, dtype, lanes)
            return entries

        kept = part(bottom, right) - part(top, right) - part(bottom, left) + part(top, left)
        return bias - part(runs.down, runs.across) + kept

    def sums(
        self,
        f: Frame,
        corner: tuple[Index, Index],
        group: Index,
        block: Index,
        count: int,
        sheet: Index,
    ) -> list[Pixel]:
        """Of the strip that starts at this pixel, and has this place in its chunk."""
        source, runs, lanes, rows = self.source, self.runs, f.isa.lanes, self.blocking.rows
        outputs, first = self.epilogue.sink.map.channels // self.groups, block * self._block(f.isa)
        window = self._window(*corner) + group * (source.channels // self.groups) * source.itemsize
        channel, taken = group * outputs + first, self._taken(*corner)
        channel_bytes = runs.all_steps * planes(source) * DEPTH
        weights = self.weights + (group * round_up(outputs, lanes) + first) * channel_bytes
        vectors, wide = ceil_divide(count, lanes), planes(source) == 2
        dtype = "int64" if wide else "int32"
        bias = [self._bias(taken, channel + v * lanes, dtype, lanes) for v in range(vectors)]
        spread = 2 * vectors if wide else ceil_divide(count * runs.fold, lanes)
        sums = ([f.constant(0, "int32", lanes)] * spread if wide or runs.fold > 1 else bias) * rows
        blocking, pairing = self.blocking, self.pairing
        if pairing:
            sums = pairing.first_sums(f, sheet, channel, bias)
        run_bytes = runs.steps * len(sums) // rows * lanes * DEPTH
        offsets = [pixel * runs.strides[1] * source.pixel for pixel in range(rows)]
        ahead = weights + blocking.lead + sheet * runs.all_steps * blocking.prefetch_rate
        (top, bottom), (left, right) = taken
        for y in f.loop(bottom, sums, top):
            for x in f.loop(right, sums, left):
                run, codes = y * runs.across + x, (self._run(window, y, x), offsets)
                mine = weights + run * run_bytes
                coming = ahead + run * runs.steps * blocking.prefetch_rate
                if pairing:
                    pairing.accumulate(f, sums, blocking, (sheet, run), codes, mine, coming)
                else:
                    blocking.accumulate(
                        f, sums, source.dtype, codes, mine, runs.steps, coming, runs.fold
                    )
        if pairing:
            pairing.add_excess(f, sums, sheet, weights)
        if wide:
            pairs = zip(sums[::2], sums[1::2], bias * rows, strict=True)
            sums = [_join_planes(low, high) + offset for low, high, offset in pairs]
        if runs.fold > 1:
            parts = (part for pixel in batched(sums, spread) for part in batched(pixel, runs.fold))
            sums = [_unfold(p, runs.fold) + b for p, b in zip(parts, bias * rows, strict=True)]
        return [Pixel(0, p, sums[p * vectors : (p + 1) * vectors]) for p in range(rows)]


def planes(source: Map) -> int:
    return 2 if source.dtype == "uint16" else 1


def _join_planes(low: Value, high: Value) -> Value:
    return low.to("int64") + (high.to("int64") << 8)


def _unfold(sums: Sequence[Value], fold: int) -> Value:
    """Lanes past the last output repeat others."""
    return sum_groups(join([*sums, *[sums[-1]] * (fold - len(sums))]), fold)
