"""Maps whose pixels come from wherever a table for the rows and one for the columns say."""

from dataclasses import dataclass

from bittrue.arith.pieces import BLEND_BITS, blend
from bittrue.arith.rounding import shift_half_even
from bittrue.cpu.counting import vector_width
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place
from bittrue.cpu.kernels.movement import copy_bytes
from bittrue.cpu.llvm import Value
from bittrue.graph.indexing import FILL

OUTSIDE = -(2**48)  # an offset that stays negative whatever is added to it


@dataclass(frozen=True)
class Gather(Kernel):
    source: Place
    rows: Place  # int64 byte offsets, as are the columns
    columns: Place
    channels: tuple[int, ...] | None  # each one's source or FILL, unless they are simply copied
    fill: Place | None  # one pixel
    target: Map

    def emit(self, f: Frame) -> None:
        size = self.target.channels * self.target.itemsize
        for row in f.share(self.target.height):
            start = (self.rows + row * 8).load("int64")
            for column in f.loop(self.target.width):
                offset = start + (self.columns + column * 8).load("int64")
                target = self.target.at(row, column)
                for _ in f.when(self.fill is not None and offset < 0):
                    copy_bytes(f, self.fill, target, size)
                for _ in f.when(self.fill is None or offset > -1):
                    if self.channels is None:
                        copy_bytes(f, self.source + offset, target, size)
                    else:
                        self._pick(f, self.source + offset, target, self.channels)

    def _pick(self, f: Frame, source: Place, target: Place, channels: tuple[int, ...]) -> None:
        """Fill each register of the target from as few loads as cover its channels."""
        dtype, itemsize = self.target.dtype, self.target.itemsize
        lanes = 4 * f.isa.lanes // itemsize
        for first in range(0, len(channels), lanes):
            wanted = channels[first : first + lanes]
            codes = f.constant(0, dtype, lanes)
            if self.fill is not None and FILL in wanted:
                codes = (self.fill + first * itemsize).load(dtype, lanes)
            missing = sorted(set(wanted) - {FILL})
            while missing:
                start = missing[0]
                order = list(range(lanes))
                for lane, channel in enumerate(wanted):
                    order[lane] = (
                        lanes + channel - start if start <= channel < start + lanes else lane
                    )
                codes = codes.pick(order, (source + start * itemsize).load(dtype, lanes))
                missing = [channel for channel in missing if channel >= start + lanes]
            (target + first * itemsize).store(codes.part(0, len(wanted)))


@dataclass(frozen=True)
class Interpolate(Kernel):
    source: Place
    rows: Place  # int64: the near and the far neighbour's byte offsets, and the far one's weight
    columns: Place
    target: Map

    def emit(self, f: Frame) -> None:
        output = self.target
        wide = "int32" if output.itemsize == 1 else "int64"
        for row in f.share(output.height):
            *lines, down = _entry(self.rows + row * 24)
            for column in f.loop(output.width):
                *sides, across = _entry(self.columns + column * 24)
                for first, count in f.blocks(output.channels, f.isa.lanes):
                    start, blended = self.source + first * output.itemsize, []
                    lanes = vector_width(count)
                    for line in lines:
                        near, far = (
                            (start + line + x).load_as("int32", output.dtype, lanes) for x in sides
                        )
                        blended.append(blend(near, far, across.to("int32")).to(wide))
                    weight = down.to("int32").to(wide)  # tells LLVM that a narrow product will do
                    codes = shift_half_even(blend(blended[0], blended[1], weight), 2 * BLEND_BITS)
                    output.at(row, column, first).store(codes.to(output.dtype).part(0, count))


def _entry(address: Place) -> list[Value]:
    return [(address + 8 * field).load("int64") for field in range(3)]
