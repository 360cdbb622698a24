"""Direct convolution one pixel at a time, which skips each step whose four codes are zero."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

from bittrue.cpu.counting import ceil_divide, round_up
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.isa.instruction import SHUFFLE_BYTES
from bittrue.cpu.kernels.direct import Runs
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place, known
from bittrue.cpu.kernels.product import LINE, output_blocks
from bittrue.cpu.llvm import Index, Pointer, Value, least
from bittrue.graph.linear import THIN_GROUP

SHUFFLED = 16  # bytes, among which one shuffle chooses
MASK_BITS = 64
CODES_A_MASK_BYTE = 8 * DEPTH


@dataclass(frozen=True)
class Thinned(Kernel):
    """Scratch holds a band's sums, its codes in the weights' order, and a bit for each step."""

    source: Map  # its origin is the first window's corner
    shuffles: Place  # uint8 [group of channels, part of it, place]: an index there, or -128
    weights: Place  # [block, run, step, bytes]
    bias: Place
    kernel: tuple[int, ...]
    runs: Runs
    vectors: int
    piece: int  # steps whose weights stay in the first cache while each pixel takes them
    band: int
    epilogue: Epilogue

    def scratch_bytes(self, isa: Isa) -> int:
        masks = self._staged_bytes // CODES_A_MASK_BYTE + MASK_BITS // 8
        return self._sums_bytes(isa) + self._staged_bytes + masks

    @property
    def _width(self) -> int:
        return known(self.epilogue.sink.map.width)

    @property
    def _staged_bytes(self) -> int:
        return known(self._staged(self._reach(0, self.band), 0))

    def _sums_bytes(self, isa: Isa) -> int:
        return self.band * self._width * self.vectors * isa.lanes * 4

    def _reach(self, axis: int, outputs: Index) -> Index:
        last_tap = (self.kernel[axis] - 1) * self.runs.dilations[axis]
        return (outputs - 1) * self.runs.strides[axis] + (last_tap + 1)

    def _staged(self, row: Index, column: Index, unit: int = 1) -> Index:
        """A pixel's offset among the codes, in units of so many."""
        pixel = round_up(self.source.channels, THIN_GROUP) // unit
        return (row * self._reach(1, self._width) + column) * pixel

    def _codes(self, f: Frame) -> Pointer:
        return f.scratch + self._sums_bytes(f.isa)

    def _masks(self, f: Frame) -> Pointer:
        return self._codes(f) + self._staged_bytes

    def emit(self, f: Frame) -> None:
        output, size = self.epilogue.sink.map, self.vectors * f.isa.lanes
        blocks = ceil_divide(output.channels, size)
        for task in f.share(ceil_divide(output.height, self.band) * blocks):
            first, top = task % blocks * size, task // blocks * self.band
            rows = least(output.height - top, self.band)
            for _ in f.restage(task, blocks):
                self._stage(f, top, rows)
            for count in output_blocks(f, task % blocks, output.channels, size):
                for run in f.loop(self.runs.down * self.runs.across):
                    for piece in f.loop(ceil_divide(self.runs.steps, self.piece)):
                        self._add_piece(f, (top, rows), (first, count), run, piece * self.piece)

    def _stage(self, f: Frame, top: Index, rows: Index) -> None:
        size, mask_bytes = DEPTH * f.isa.lanes, f.isa.lanes // 8
        for y in f.loop(self._reach(0, rows)):
            for x in f.loop(self._reach(1, self._width)):
                pixel = self.source.at(top * self.runs.strides[0] + y, x)
                staged = self._codes(f) + self._staged(y, x)
                masks = self._masks(f) + self._staged(y, x, CODES_A_MASK_BYTE)
                for n in f.loop(round_up(self.source.channels, THIN_GROUP) // size):
                    codes = self._reordered(f, pixel, n * size, size)
                    (staged + n * size).store(codes)
                    mask = codes.view("int32").compare("!=", 0).mask()
                    (masks + n * mask_bytes).store(mask.to(f"int{8 * mask_bytes}"))

    def _reordered(self, f: Frame, pixel: Pointer, first: Index, size: int) -> Value:
        """So many codes from this place in the order on. Each part of their group gives some."""
        group, parts = first // THIN_GROUP * THIN_GROUP, THIN_GROUP // SHUFFLED
        tables = self.shuffles + (group * parts + first % THIN_GROUP)

        def taken(part: int) -> Value:
            codes = pixel.entries(group + part * SHUFFLED, "uint8", SHUFFLED)
            copies = codes.pick(n % SHUFFLED for n in range(size))
            order = tables.entries(part * THIN_GROUP, "uint8", size)
            return f.isa.issue(SHUFFLE_BYTES, copies, order)

        return reduce(or_, map(taken, range(parts)))

    def _add_piece(
        self, f: Frame, band: tuple[Index, Index], block: tuple[Index, int], run: Index, step: Index
    ) -> None:
        """For each pixel of a band's rows, a run's steps from this one on. The last are stored."""
        runs, (top, rows), (first, count) = self.runs, band, block
        vectors, done = ceil_divide(count, f.isa.lanes), run * runs.steps + step
        step_bytes, steps = vectors * f.isa.lanes * DEPTH, least(runs.steps - step, self.piece)
        weights = self.weights + (first * (runs.all_steps * DEPTH) + done * step_bytes)
        tap = run // runs.across * runs.dilations[0], run % runs.across * runs.dilations[1]
        codes = self._codes(f) + (self._staged(*tap) + step * DEPTH)
        masks = self._masks(f) + (self._staged(*tap, CODES_A_MASK_BYTE) + step // 8)
        kept = (2 << f.value(steps - 1)) - 1 if runs.steps % self.piece else 2**self.piece - 1
        rate = known(ceil_divide(self.piece * step_bytes, self.band * self._width))
        is_last = f.value(done + steps) > runs.all_steps - 1
        for row in f.loop(rows):
            for column in f.loop(self._width):
                pixel = row * self._width + column
                corner = row * runs.strides[0], column * runs.strides[1]
                for byte in range(0, rate, LINE):
                    (weights + steps * step_bytes + pixel * rate + byte).prefetch()
                held = f.scratch + pixel * (self.vectors * f.isa.lanes * 4)
                start = held.where(f.value(done) > 0, self.bias + first * 4)
                sums = [
                    start.entries(v * f.isa.lanes, "int32", f.isa.lanes) for v in range(vectors)
                ]
                mask = (masks + self._staged(*corner, CODES_A_MASK_BYTE)).load("int64")
                mine = codes + self._staged(*corner)
                for n in f.set_bits(mask & kept, sums):
                    quad = [mine + n * DEPTH]
                    f.isa.accumulate_steps(sums, quad, "uint8", weights + n * step_bytes, 1)
                for _ in f.when(is_last ^ 1):
                    for v, each in enumerate(sums):
                        (held + v * each.bits // 8).store(each)
                for _ in f.when(is_last):
                    place = top + row, column, first
                    self.epilogue.emit(f, place, count, [Pixel(0, 0, sums)], (1, 1))
