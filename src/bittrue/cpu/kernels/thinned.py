"""Direct convolution one pixel at a time, which skips each step whose four codes are zero."""

from dataclasses import dataclass
from itertools import product

from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.kernels.direct import Direct
from bittrue.cpu.kernels.epilogue import Epilogue, Pixel
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place, known
from bittrue.cpu.kernels.product import LINE, output_blocks
from bittrue.cpu.llvm import Index, Pointer, Value, least

SLICE = 256  # inputs that one mask covers; their weights for a block stay in the first cache
SAMPLED_PIXELS = 12
LARGEST_SHARE = 0.6  # of the steps. Each product loads its own weights, so it takes longer


@dataclass(frozen=True)
class Thinned(Kernel):
    """It gives way to `dense`, whose weights it shares, if a sample of pixels has too few zeros.

    Scratch holds the sums of a band of rows, then its masks as [slice, input row, input column].
    """

    dense: Direct
    codes: Map  # the input
    source: Map  # the same from the first window's corner on
    bias: Place
    kernel: tuple[int, ...]
    parts: int  # blocks of the dense kernel in each of its own
    band: int
    epilogue: Epilogue

    def scratch_bytes(self, isa: Isa) -> int:
        masks = ceil_divide(self.codes.channels, SLICE) * self._slice_masks
        return max(self._masks_start(isa) + 8 * masks, self.dense.scratch_bytes(isa))

    @property
    def _width(self) -> int:
        return known(self.epilogue.sink.map.width)

    @property
    def _slice_masks(self) -> int:
        return known(self._reach(0, self.band) * self._reach(1, self._width))

    def _block(self, isa: Isa) -> int:
        return self.parts * self.dense.blocking.vectors * isa.lanes

    def _masks_start(self, isa: Isa) -> int:
        return self.band * self._width * self._block(isa) * 4

    def _reach(self, axis: int, outputs: Index) -> Index:
        return self._position(axis, outputs - 1, self.kernel[axis] - 1) + 1

    def _position(self, axis: int, output: Index, tap: Index) -> Index:
        return output * self.dense.runs.strides[axis] + tap * self.dense.runs.dilations[axis]

    def _sums(self, f: Frame, pixel: Index) -> Pointer:
        return f.scratch + pixel * (self._block(f.isa) * 4)

    def _mask(self, f: Frame, first: Index, row: Index, column: Index) -> Pointer:
        place = first // SLICE * self._slice_masks + row * self._reach(1, self._width) + column
        return f.scratch + self._masks_start(f.isa) + place * 8

    def emit(self, f: Frame) -> None:
        """Every portion samples the same pixels, so all choose alike."""
        (height, width), steps = self.codes.sizes, [f.constant(0)]
        for n in f.loop(SAMPLED_PIXELS, steps):
            down, across = n * 2 + 1, n * 5 % SAMPLED_PIXELS * 2 + 1
            pixel = self.codes.at(
                down * height // (2 * SAMPLED_PIXELS), across * width // (2 * SAMPLED_PIXELS)
            )
            for first, count in f.blocks(self.codes.channels, SLICE, steps):
                steps[0] += _needed(pixel + first, count).count()
        is_dense = steps[0] > int(LARGEST_SHARE * SAMPLED_PIXELS * self.codes.channels / DEPTH)
        for _ in f.when(is_dense):
            self.dense.emit(f)
        for _ in f.when(is_dense ^ 1):
            self._emit_bands(f)

    def _emit_bands(self, f: Frame) -> None:
        output, size = self.epilogue.sink.map, self._block(f.isa)
        blocks = ceil_divide(output.channels, size)
        for task in f.share(ceil_divide(output.height, self.band) * blocks):
            block, top = task % blocks, task // blocks * self.band
            rows = least(output.height - top, self.band)
            corner = self.source.at(self._position(0, top, 0), 0)
            for _ in f.restage(task, blocks):
                self._stage(f, corner, rows)
            for count in output_blocks(f, block, output.channels, size):
                vectors = self._sum(f, corner, rows, block, count)
                for row in f.loop(rows):
                    for column in f.loop(self._width):
                        sums = _load(f, self._sums(f, row * self._width + column), vectors)
                        place = top + row, column, block * size
                        self.epilogue.emit(f, place, count, [Pixel(0, 0, sums)], (1, 1))

    def _stage(self, f: Frame, corner: Place, rows: Index) -> None:
        for y in f.loop(self._reach(0, rows)):
            for x in f.loop(self._reach(1, self._width)):
                for first, count in f.blocks(self.codes.channels, SLICE):
                    codes = corner + (y * self.source.pitch + x * self.source.pixel + first)
                    self._mask(f, first, y, x).store(_needed(codes, count).mask())

    def _sum(self, f: Frame, corner: Place, rows: Index, block: Index, count: int) -> int:
        """Fill the scratch with a block's sums, and give their vectors."""
        vectors, channels = ceil_divide(count, f.isa.lanes), self.codes.channels
        bias = _load(f, self.bias + block * (self._block(f.isa) * 4), vectors)
        for pixel in f.loop(rows * self._width):
            _store(self._sums(f, pixel), bias)
        weights = self.dense.weights + block * (self.parts * self._part_bytes(f.isa))
        for tap in f.loop(self.kernel[0] * self.kernel[1]):
            for piece in f.loop(ceil_divide(channels, SLICE)):
                first, skipped = piece * SLICE, (tap * channels + piece * SLICE) // DEPTH
                for row in f.loop(rows):
                    for column in f.loop(self._width):
                        pixel = row * self._width + column
                        y = self._position(0, row, tap // self.kernel[1])
                        x = self._position(1, column, tap % self.kernel[1])
                        codes = corner + (y * self.source.pitch + x * self.source.pixel + first)
                        mask = self._mask(f, first, y, x).load("int64")
                        self._fetch_next_slice(f, weights, skipped, pixel)
                        for _ in f.when(mask.compare("!=", 0)):
                            sums = _load(f, self._sums(f, pixel), vectors)
                            for step in f.set_bits(mask, sums):
                                self._add(f, sums, codes + step * DEPTH, weights, skipped + step)
                            _store(self._sums(f, pixel), sums)
        return vectors

    def _step_bytes(self, isa: Isa) -> int:
        return self.dense.blocking.vectors * isa.lanes * DEPTH

    def _part_bytes(self, isa: Isa) -> int:
        return self.dense.runs.all_steps * self._step_bytes(isa)

    def _add(
        self, f: Frame, sums: list[Value], codes: Pointer, weights: Place, step: Index
    ) -> None:
        size = self.dense.blocking.vectors
        for part, first in enumerate(range(0, len(sums), size)):
            some = sums[first : first + size]
            mine = weights + step * (len(some) * f.isa.lanes * DEPTH)
            f.isa.accumulate_steps(some, [codes], "uint8", mine + part * self._part_bytes(f.isa), 1)
            sums[first : first + size] = some

    def _fetch_next_slice(self, f: Frame, weights: Place, skipped: Index, pixel: Index) -> None:
        """This pixel's share of it. After a block's last slice comes the next block's first."""
        step_bytes, part_bytes = self._step_bytes(f.isa), self._part_bytes(f.isa)
        start = (skipped + SLICE // DEPTH) * step_bytes
        ahead = weights + (start + start // part_bytes * ((self.parts - 1) * part_bytes))
        rate = known(ceil_divide(SLICE // DEPTH * step_bytes, self.band * self._width))
        for part, byte in product(range(self.parts), range(0, rate, LINE)):
            (ahead + pixel * rate + (part * part_bytes + byte)).prefetch()


def _needed(codes: Pointer, count: int) -> Value:
    """For each step of so many codes."""
    return codes.load("int32", count // DEPTH).compare("!=", 0)


def _load(f: Frame, place: Pointer, vectors: int) -> list[Value]:
    return [place.entries(v * f.isa.lanes, "int32", f.isa.lanes) for v in range(vectors)]


def _store(place: Pointer, sums: list[Value]) -> None:
    for v, each in enumerate(sums):
        (place + v * each.bits // 8).store(each)
