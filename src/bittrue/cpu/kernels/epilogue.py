"""From sums to stored codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bittrue.arith import rounding
from bittrue.arith.codes import code_range
from bittrue.arith.pieces import PIECES, parabola, piece_of
from bittrue.cpu.kernels.kernel import Frame, Map, Place
from bittrue.cpu.llvm import Index, Value, join

MAGIC, MAGIC_BITS = 1.5 * 2**23, 0x4B400000  # adding it leaves an integer in a float's low bits

Stage = Callable[[Value], Value]  # one step of an epilogue, with some channels' constants loaded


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

    def stage(self, first: Index, lanes: int, zero: Value | int) -> Stage:
        """Round a product and add `zero`: in int32 for the float form, else in int64."""
        if self.shift is not None:
            multiplier, shift = self.load(first, lanes)
            wide = zero.to("int64") if isinstance(zero, Value) else zero
            return lambda total: rounding.scale(total.to("int64"), multiplier, shift) + wide
        factor, rest = per_channel(self.multiplier, first, lanes, "float32"), zero - MAGIC_BITS
        return lambda total: (
            total.to("float32").overloaded("llvm.fma", factor, MAGIC).view("int32") + rest
        )


@dataclass(frozen=True)
class Curve:
    """A table. A float's bits arrive with an `excess`, and are clamped before it is taken off."""

    excess: int
    low: Place  # with the excess, as is high
    high: Place
    shape: Place  # int32: the pieces' width in bits, the first one's place, and the bends' shift
    coefficients: tuple[Place, ...]  # bases, slopes and bends
    per_channel: bool
    channels: int
    scaler: Scaler

    def stage(self, f: Frame, first: Index) -> Stage:
        lanes = f.isa.lanes
        low, high = (per_channel(table, first, lanes) for table in (self.low, self.high))
        width_bits, start, bend_shift = (
            (self.shape + 4 * n).load("int32").splat(lanes) for n in range(3)
        )
        lookups: list[Stage]
        if self.per_channel:
            channel = f.counting(lanes) + f.value(first).to("int32")
            rows = channel.clip(None, self.channels - 1) * PIECES
            lookups = [partial(table.gather, rows) for table in self.coefficients]
        else:
            lookups = [f.isa.lookup(table) for table in self.coefficients]

        def evaluate(codes: Value) -> Value:
            argument = (
                codes.clip(low.to(codes.dtype), high.to(codes.dtype)).to("int32") - self.excess
            )
            piece = piece_of(argument, width_bits, start)
            base, slope, bend = (lookup(piece) for lookup in lookups)
            value: Value = parabola(argument, base, slope, bend, bend_shift)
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
        stages = [self._stages(f, first + v * lanes) for v in range(vectors)]
        gains = [
            per_channel(self.residual_gain, first + v * lanes, lanes)
            for v in range(vectors if self.residual else 0)
        ]
        target = output.at(*corner)
        source: Place = None if self.residual is None else self.residual.at(*corner)
        together = max(4 // vectors, 1)  # four registers narrow to one
        for start in range(0, len(pixels), together):
            group, values = pixels[start : start + together], []
            for pixel in group:
                for v, total in enumerate(pixel.sums):
                    if self.residual is not None:
                        offset = _offset(self.residual, pixel) + v * lanes * self.residual.itemsize
                        codes = (source + offset).load_as(total.dtype, self.residual.dtype, lanes)
                        total += codes * gains[v].to(total.dtype)
                    for stage in stages[v]:
                        total = stage(total)
                    values.append(total)
            narrowed = self._narrow(f, values)
            for index, pixel in enumerate(group):
                codes = join(narrowed[index * vectors : (index + 1) * vectors])
                codes = self.sink.clamp(codes, first).part(0, count)
                for _ in f.when(pixel.down == 0 or pixel.down < room[0]):
                    for _ in f.when(pixel.across == 0 or pixel.across < room[1]):
                        (target + _offset(output, pixel)).store(codes)

    def _stages(self, f: Frame, first: Index) -> list[Stage]:
        """From a sum to its code, but for saturation and the clamp."""
        lanes = f.isa.lanes
        zero = per_channel(self.sink.zero_point, first, lanes)
        if self.curve is None:
            assert self.scaler is not None
            return [self.scaler.stage(first, lanes, zero)]
        leading = (
            [] if self.scaler is None else [self.scaler.stage(first, lanes, self.curve.excess)]
        )
        return [*leading, self.curve.stage(f, first), self.curve.scaler.stage(first, lanes, zero)]

    def _narrow(self, f: Frame, values: list[Value]) -> list[Value]:
        if (values[0].dtype, self.sink.map.dtype) != ("int32", "uint8"):
            return [self.sink.saturate(value) for value in values]
        lanes, padded = f.isa.lanes, values + values[-1:] * 3
        packed = [f.isa.saturate_to_bytes(*padded[i : i + 4]) for i in range(0, len(values), 4)]
        return [packed[i // 4].part(i % 4 * lanes, lanes) for i in range(len(values))]


def _offset(tensor: Map, pixel: Pixel) -> Index:
    return tensor.pitch * pixel.down + tensor.pixel * pixel.across
