"""A dense layer too large for any cache. It never reads the weights of inputs that are zero."""

from dataclasses import dataclass

from bittrue.cpu.counting import ceil_divide, round_up
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Place
from bittrue.cpu.kernels.product import LINE, output_blocks
from bittrue.cpu.llvm import Index, Pointer, Value

ROWS_TOGETHER = 8  # streams from memory


@dataclass(frozen=True)
class SparseDense(Kernel):
    """Scratch holds the sums, then a list of `place << 8 | code` for the inputs that count."""

    source: Place  # uint8, with zero points of 0
    inputs: int
    weights: Place  # [input, output], in whole lines
    bias: Place
    epilogue: Epilogue
    splits_freely = False

    @property
    def pitch(self) -> int:
        return round_up(self.epilogue.sink.map.channels, LINE)

    @property
    def scratch_bytes(self) -> int:
        return 4 * (self.pitch + self.inputs + 2 * ROWS_TOGETHER)

    def emit(self, f: Frame) -> None:
        lanes, listed = f.isa.lanes, f.scratch + 4 * self.pitch
        count, (first, stop) = self._list(f, listed), f.bounds(self.pitch // LINE)
        starts = range(0, LINE, lanes)
        for line in f.loop(stop, start=first):
            for at in ((line * LINE + start) * 4 for start in starts):
                (f.scratch + at).store((self.bias + at).load("int32", lanes))
        for group in f.loop(ceil_divide(count, ROWS_TOGETHER)):
            entries = (listed + group * (4 * ROWS_TOGETHER)).load("int32", 2 * ROWS_TOGETHER)
            self._add_rows(f, entries, first, stop)
        for line in f.loop(stop, start=first):
            for size in output_blocks(f, line, self.epilogue.sink.map.channels, LINE):
                places = ((line * LINE + start) * 4 for start in starts if start < size)
                sums = [(f.scratch + at).load("int32", lanes) for at in places]
                self.epilogue.emit(f, (0, 0, line * LINE), size, [Pixel(0, 0, sums)], (1, 1))

    def _list(self, f: Frame, listed: Pointer) -> Value:
        count = [f.constant(0)]
        for place in f.loop(self.inputs, count):
            code = (self.source + place).load("uint8").to("int64", signed=False)
            (listed + count[0] * 4).store((code + place * 256).to("int32"))
            count[0] += code.clip(None, 1)
        (listed + count[0] * 4).store(f.constant(0, "int32", 2 * ROWS_TOGETHER))
        return count[0]

    def _add_rows(self, f: Frame, entries: Value, first: Index, stop: Index) -> None:
        """Add the first half of these entries, and fetch the weights of the second."""
        isa = f.isa.for_operand("uint8")
        depth, lanes = isa.lane_depth, isa.lanes
        places = entries.to("int64", signed=False) >> 8
        rows = [
            self.weights + places.part(n, 1).reduce("add") * self.pitch
            for n in range(2 * ROWS_TOGETHER)
        ]
        codes = (entries & 255).to(f"int{32 // depth}")
        factors = {
            n: codes.pick([*range(n, n + depth)] * lanes) for n in range(0, ROWS_TOGETHER, depth)
        }
        for line in f.loop(stop, start=first):
            for row in rows[ROWS_TOGETHER:]:
                (row + line * LINE).prefetch()
            for output in (line * LINE + start for start in range(0, LINE, lanes)):
                sums = (f.scratch + output * 4).load("int32", lanes)
                for n, factor in factors.items():
                    loaded = [(row + output).load("int8", lanes) for row in rows[n : n + depth]]
                    sums = isa.dot_lanes(sums, factor, isa.stack(loaded, signed=True))
                (f.scratch + output * 4).store(sums)
