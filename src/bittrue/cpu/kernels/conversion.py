"""Between float tensors in the model's layout and maps of codes."""

from collections.abc import Iterator
from dataclasses import dataclass

from bittrue.arith.codes import code_range
from bittrue.arith.rounding import MAGIC, MAGIC_BITS
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place
from bittrue.cpu.kernels.scaler import per_channel
from bittrue.cpu.llvm import Index, Value, interleaved, join

PLANES = 4  # channels that are interleaved at a time
FETCHED_AHEAD = 2048  # bytes; the processor does not look past a page's end by itself
INFINITY_BITS = 0x7F800000


@dataclass(frozen=True)
class Piece:
    """Vectors of floats that belong to `channels` channels of `pixels` adjacent pixels."""

    floats: list[Place]  # one vector along the channels, or one along the pixels for each channel
    codes: Place
    first: Index
    channels: int
    pixels: int


@dataclass(frozen=True)
class Conversion(Kernel):
    codes: Map
    floats: Place
    planar: bool  # whether each channel's pixels lie together, or each pixel's channels
    plane_rows: Index
    scale: Place
    zero_point: Place

    def pieces(self, f: Frame, carried: list[Value]) -> Iterator[Piece]:
        codes, lanes = self.codes, f.isa.lanes
        if not self.planar:
            for index in f.share(codes.height * codes.width, carried):
                for first, count in f.blocks(codes.channels, lanes, carried):
                    floats = self.floats + (index * codes.channels + first) * 4
                    yield Piece(
                        [floats],
                        codes.at(index // codes.width, index % codes.width, first),
                        first,
                        count,
                        1,
                    )
            return
        plane = self.plane_rows * codes.width
        for row in f.share(codes.height, carried):
            start = (
                row // self.plane_rows * codes.channels * plane
                + row % self.plane_rows * codes.width
            )
            for first, count in f.blocks(codes.channels, PLANES, carried):
                for column, pixels in _columns(f, codes.width, lanes, carried):
                    floats = [
                        self.floats + (start + (first + c) * plane + column) * 4
                        for c in range(count)
                    ]
                    yield Piece(floats, codes.at(row, column, first), first, count, pixels)

    def lookup(self, table: Place, piece: Piece, vector: int, dtype: str) -> Value:
        """A table's entries for the lanes of one of a piece's vectors."""
        if self.planar:
            return per_channel(table, piece.first + vector, 1, dtype).pick([0] * piece.pixels)
        return per_channel(table, piece.first, piece.channels, dtype)

    def stretches(self, piece: Piece) -> list[tuple[Place, int]]:
        """The address and length of each run of a piece's codes."""
        if piece.channels == self.codes.channels:
            return [(piece.codes, piece.channels * piece.pixels)]
        return [(piece.codes + p * self.codes.pixel, piece.channels) for p in range(piece.pixels)]


@dataclass(frozen=True)
class Quantize(Conversion):
    offset: Place
    fault: Place  # set if a value is NaN or infinite

    def emit(self, f: Frame) -> None:
        largest = [f.constant(0, "int32", f.isa.lanes)]
        for piece in self.pieces(f, largest):
            vectors = []
            for index, address in enumerate(piece.floats):
                if not f.isa.is_microcontroller:
                    (address + FETCHED_AHEAD).prefetch(is_due=True)
                reals = address.load("float32", piece.pixels if self.planar else piece.channels)
                magnitudes = reals.view("int32") & (2**31 - 1)
                widened = magnitudes.pick(min(lane, reals.lanes) for lane in range(f.isa.lanes))
                largest[0] = widened.clip(largest[0], None)
                vectors.append(self._rounded(reals, piece, index))
            dtype = self.codes.dtype
            if dtype == "uint8" and self.planar and piece.pixels == f.isa.lanes:
                codes = f.isa.interleave_bytes(vectors)
            else:
                codes = interleaved([each.clip(*code_range(dtype)).to(dtype) for each in vectors])
            for index, (address, length) in enumerate(self.stretches(piece)):
                address.store(codes.part(index * length, length))
        for _ in f.when(largest[0].reduce("smax") > INFINITY_BITS - 1):
            self.fault.store(f.constant(1))

    def _rounded(self, reals: Value, piece: Piece, index: int) -> Value:
        scale, offset = (
            self.lookup(table, piece, index, "float32") for table in (self.scale, self.offset)
        )
        steps = reals / scale + offset
        if self.codes.dtype == "int32":
            magic = steps.like(2**23).overloaded("llvm.copysign", steps)  # larger floats are whole
            whole = (steps.overloaded("llvm.fabs") < 2**23).select(steps + magic - magic, steps)
            rounded = whole.clip(-(2**32), 2**32).to("int64")
        else:
            bits = (steps.clip(-(2**17), None) + MAGIC).view("int32")  # larger floats stay in order
            shift = self.lookup(self.zero_point, piece, index, "int32") - MAGIC_BITS
            rounded = bits + shift.opaque()
        return rounded


@dataclass(frozen=True)
class Dequantize(Conversion):
    def emit(self, f: Frame) -> None:
        for piece in self.pieces(f, []):
            runs = self.stretches(piece)
            codes = join([address.load_as("int32", self.codes.dtype, n) for address, n in runs])
            for index, address in enumerate(piece.floats):
                mine = codes.pick(range(index, codes.lanes or 0, len(piece.floats)))
                centred = mine - self.lookup(self.zero_point, piece, index, "int32")
                address.store(
                    centred.to("float32") * self.lookup(self.scale, piece, index, "float32")
                )


def _columns(
    f: Frame, width: Index, lanes: int, carried: list[Value]
) -> Iterator[tuple[Index, int]]:
    """Cover a row in (first, count) pieces, with no access past its end."""
    if isinstance(width, int):
        yield from f.blocks(width, lanes, carried)
        return
    for vector in f.loop(width // lanes, carried):
        yield vector * lanes, lanes
    for column in f.loop(width, carried, width - width % lanes):
        yield column, 1
