"""Direct convolution: strips of pixels times blocks of output channels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from bittrue.cpu.counting import ceil_divide, round_up
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.kernels.axis import Axis
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place, loose
from bittrue.cpu.kernels.product import UNROLLED_STEPS, Blocking, output_blocks, room_left
from bittrue.cpu.llvm import Index, Value, least


@dataclass(frozen=True)
class Runs:
    """A window as runs of adjacent bytes: one a kernel row, or one a tap if it has gaps."""

    down: int
    across: int
    steps: int  # in each run
    dilations: tuple[int, ...]
    strides: tuple[int, ...]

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

    def _block(self, isa: Isa) -> int:
        return self.blocking.vectors // planes(self.source) * isa.lanes

    def emit(self, f: Frame) -> None:
        output, rows, strides = self.epilogue.sink.map, self.blocking.rows, self.runs.strides
        size = self._block(f.isa)
        inputs, outputs = self.source.channels // self.groups, output.channels // self.groups
        blocks, across = ceil_divide(outputs, size), ceil_divide(output.width, rows)
        strips = output.height * across
        channel_bytes = self.runs.all_steps * planes(self.source) * DEPTH
        padded = round_up(outputs, f.isa.lanes)
        for task in f.share(ceil_divide(strips, self.chunk) * (self.groups * blocks)):
            group, block = task // blocks % self.groups, task % blocks
            first = task // (self.groups * blocks) * self.chunk
            weights = self.weights + (group * padded + block * size) * channel_bytes
            for count in output_blocks(f, block, outputs, size):
                for strip in f.loop(least(first + self.chunk, strips), start=first):
                    done = (strip - first) * self.runs.all_steps * self.blocking.prefetch_rate
                    row, column = strip // across, strip % across * rows
                    window = self.source.at(row * strides[0], column * strides[1], group * inputs)
                    channel, ahead = (
                        group * outputs + block * size,
                        weights + self.blocking.lead + done,
                    )
                    taken = self._taken(row, column)
                    pixels = self._sum(f, window, taken, channel, count, weights, ahead)
                    room = 1, room_left(output.width, column, rows)
                    self.epilogue.emit(f, (row, column, channel), count, pixels, room)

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

    def _sum(
        self,
        f: Frame,
        window: Place,
        taken: Taken,
        channel: Index,
        count: int,
        weights: Place,
        ahead: Place,
    ) -> list[Pixel]:
        source, runs, lanes, rows = self.source, self.runs, f.isa.lanes, self.blocking.rows
        vectors, wide = ceil_divide(count, lanes), planes(source) == 2
        dtype = "int64" if wide else "int32"
        bias = [self._bias(taken, channel + v * lanes, dtype, lanes) for v in range(vectors)]
        sums = ([f.constant(0, "int32", lanes)] * (2 * vectors) if wide else bias) * rows
        run_bytes = runs.steps * len(sums) // rows * lanes * DEPTH
        offsets = [pixel * runs.strides[1] * source.pixel for pixel in range(rows)]
        (top, bottom), (left, right) = taken
        for y in f.loop(bottom, sums, top):
            for x in f.loop(right, sums, left):
                run = y * runs.across + x
                start = (
                    window
                    + y * runs.dilations[0] * source.pitch
                    + x * runs.dilations[1] * source.pixel
                )
                coming = ahead + run * runs.steps * self.blocking.prefetch_rate
                self.blocking.accumulate(
                    f,
                    sums,
                    source.dtype,
                    (start, offsets),
                    weights + run * run_bytes,
                    runs.steps,
                    coming,
                )
        if wide:
            pairs = zip(sums[::2], sums[1::2], bias * rows, strict=True)
            sums = [_join_planes(low, high) + offset for low, high, offset in pairs]
        return [Pixel(0, p, sums[p * vectors : (p + 1) * vectors]) for p in range(rows)]


def planes(source: Map) -> int:
    return 2 if source.dtype == "uint16" else 1


def _join_planes(low: Value, high: Value) -> Value:
    return low.to("int64") + (high.to("int64") << 8)
