"""From sums to stored codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from bittrue.arith import rounding
from bittrue.arith.codes import code_range
from bittrue.arith.pieces import parabola, piece_of
from bittrue.cpu.kernels.kernel import Frame, Map, Place
from bittrue.cpu.llvm import Index, Value, join
from bittrue.cpu.llvm.bundle import Bundle

MAGIC, MAGIC_BITS = 1.5 * 2**23, 0x4B400000  # adding it leaves an integer in a float's low bits

TOGETHER = 8  # registers of sums that pass through a table side by side

# For each of a bundle's registers, its channels' entries of a table, in a type.
Constants = Callable[[Place, str], Bundle]


def per_channel(table: Place, first: Index, lanes: int, dtype: str = "int32") -> Value:
    """Some channels' entries of a table of 32-bit values, widened to `dtype`."""
    stored = "float32" if dtype == "float32" else "int32"
    loaded: Value = (table + first * 4).load(stored, lanes)
    return loaded.to(dtype)


@dataclass(frozen=True)
class Scaler:
    """Each channel's multiplier and shift; or one float for both, where that is proven equal."""

    multiplier: Place
    shift: Place | None

    def load(self, first: Index, lanes: int) -> tuple[Value, Value]:
        multiplier, shift = (
            per_channel(t, first, lanes, "int64") for t in (self.multiplier, self.shift)
        )
        return multiplier, shift

    def apply(self, sums: Bundle, constants: Constants, zero: Bundle | int) -> Bundle:
        """Round the products and add `zero`: in int32 for the float form, else in int64."""
        if self.shift is not None:
            multiplier, shift = (
                constants(table, "int64") for table in (self.multiplier, self.shift)
            )
            scaled: Bundle = rounding.scale(sums.to("int64"), multiplier, shift)
            return scaled + (zero.to("int64") if isinstance(zero, Bundle) else zero)
        factor = constants(self.multiplier, "float32")
        rounded = sums.to("float32").map(Value.overloaded, "llvm.fma", factor, MAGIC)
        return rounded.view("int32") + (zero - MAGIC_BITS)


@dataclass(frozen=True)
class Curve:
    """A table. A float's bits arrive with an `excess`, and are clamped before it is taken off."""

    excess: int
    low: Place  # with the excess, as is high
    high: Place
    shape: Place  # int32: the pieces' width in bits, the first one's place, and the bends' shift
    coefficients: tuple[Place, ...]  # bases, slopes and bends
    rows: Place | None  # where each channel's own pieces start, if it has such
    scaler: Scaler

    def prepare(self, f: Frame) -> Callable[[Bundle, Constants], Bundle]:
        """Load what all channels share."""
        lanes = f.isa.lanes
        width_bits, start, bend_shift = (
            (self.shape + 4 * n).load("int32").splat(lanes) for n in range(3)
        )
        lookups = [
            table.gather if self.rows is not None else f.isa.lookup(table)
            for table in self.coefficients
        ]

        def evaluate(codes: Bundle, constants: Constants) -> Bundle:
            low, high = (constants(table, codes.values[0].dtype) for table in (self.low, self.high))
            argument = codes.clip(low, high).to("int32") - self.excess
            piece = piece_of(argument, width_bits, start)
            if self.rows is not None:
                piece += constants(self.rows, "int32")
            bend, slope, base = map(piece.map, lookups[::-1])
            value: Bundle = parabola(argument, base, slope, bend, bend_shift)
            return value

        return evaluate


@dataclass(frozen=True)
class Sink:
    """An output map, with its zero points. A bound is None where it is the type's own."""

    map: Map
    zero_point: Place
    low: Place | None
    high: Place | None

    def codes(self, rounded: Value, first: Index) -> Value:
        """Add the zero point, saturate and clamp."""
        zero = per_channel(self.zero_point, first, rounded.lanes or 0, rounded.dtype)
        return self.clamp(self.saturate(rounded + zero), first)

    def saturate(self, values: Value) -> Value:
        return values.clip(*code_range(self.map.dtype)).to(self.map.dtype)

    def clamp(self, codes: Value, first: Index) -> Value:
        low, high = (
            None
            if table is None
            else (table + first * self.map.itemsize).load(self.map.dtype, codes.lanes)
            for table in (self.low, self.high)
        )
        return codes.clip(low, high, signed=self.map.dtype == "int32")


@dataclass(frozen=True)
class Pixel:
    """Where one pixel's sums go: `down` and `across` from a corner, if that is on the map."""

    down: int
    across: int
    sums: Sequence[Value]


@dataclass(frozen=True)
class Epilogue:
    """Residual, rescale, table, zero point and clamp. The bias holds the residual's zero point."""

    sink: Sink
    scaler: Scaler | None  # None where the sums are already a table's input
    curve: Curve | None
    residual: Map | None
    residual_gain: Place | None

    def on(self, view: Callable[[Map], Map]) -> "Epilogue":
        """The same for another view of its maps."""
        residual = self.residual and view(self.residual)
        return replace(self, sink=replace(self.sink, map=view(self.sink.map)), residual=residual)

    def emit(
        self,
        f: Frame,
        corner: tuple[Index, Index, Index],
        count: int,
        pixels: Sequence[Pixel],
        room: tuple[Index, Index],
    ) -> None:
        """Store `count` channels of each pixel from (row, column, channel) on, within `room`."""
        lanes, first, output = f.isa.lanes, corner[2], self.sink.map
        vectors = len(pixels[0].sums)
        target = output.at(*corner)
        source: Place = None if self.residual is None else self.residual.at(*corner)
        load = cache(lambda table, dtype, v: per_channel(table, first + v * lanes, lanes, dtype))
        curve = None if self.curve is None else self.curve.prepare(f)
        together = max((TOGETHER if curve else 4) // vectors, 1)  # four registers narrow to one
        for start in range(0, len(pixels), together):
            group = pixels[start : start + together]
            slots = [(pixel, v) for pixel in group for v in range(vectors)]

            def constants(
                table: Place, dtype: str, slots: list[tuple[Pixel, int]] = slots
            ) -> Bundle:
                return Bundle(load(table, dtype, v) for _, v in slots)

            sums = Bundle(pixel.sums[v] for pixel, v in slots)
            if (residual := self.residual) is not None:
                wide = sums.values[0].dtype
                offsets = (_offset(residual, p) + v * lanes * residual.itemsize for p, v in slots)
                added = Bundle((source + n).load_as(wide, residual.dtype, lanes) for n in offsets)
                sums += added * constants(self.residual_gain, wide)
            scaler = self.scaler
            if self.curve is not None and curve is not None:
                sums = sums if scaler is None else scaler.apply(sums, constants, self.curve.excess)
                sums, scaler = curve(sums, constants), self.curve.scaler
            assert scaler is not None
            narrowed = self._narrow(
                f, scaler.apply(sums, constants, constants(self.sink.zero_point, "int32")).values
            )
            for index, pixel in enumerate(group):
                codes = join(narrowed[index * vectors : (index + 1) * vectors])
                codes = self.sink.clamp(codes, first).part(0, count)
                for _ in f.when(pixel.down == 0 or pixel.down < room[0]):
                    for _ in f.when(pixel.across == 0 or pixel.across < room[1]):
                        (target + _offset(output, pixel)).store(codes)

    def _narrow(self, f: Frame, values: list[Value]) -> list[Value]:
        if (values[0].dtype, self.sink.map.dtype) != ("int32", "uint8"):
            return [self.sink.saturate(value) for value in values]
        lanes, padded = f.isa.lanes, values + values[-1:] * 3
        packed = [f.isa.saturate_to_bytes(*padded[i : i + 4]) for i in range(0, len(values), 4)]
        return [packed[i // 4].part(i % 4 * lanes, lanes) for i in range(len(values))]


def _offset(tensor: Map, pixel: Pixel) -> Index:
    return tensor.pitch * pixel.down + tensor.pixel * pixel.across
