"""From sums to stored codes."""

from collections.abc import Sequence
from dataclasses import dataclass

from bittrue.arith import rounding
from bittrue.arith.codes import code_range
from bittrue.cpu.kernels.kernel import Frame, Map, Place
from bittrue.cpu.llvm import Index, Value, join

MAGIC, MAGIC_BITS = 1.5 * 2**23, 0x4B400000  # adding it leaves an integer in a float's low bits


def per_channel(table: Place, first: Index, lanes: int, dtype: str = "int32") -> Value:
    """Some channels' entries of a table of 32-bit values, widened to `dtype`."""
    stored = "float32" if dtype == "float32" else "int32"
    loaded: Value = (table + first * 4).load(stored, lanes)
    return loaded.to(dtype)


@dataclass(frozen=True)
class Scaler:
    """Each channel's multiplier and shift."""

    multiplier: Place
    shift: Place

    def load(self, first: Index, lanes: int) -> tuple[Value, Value]:
        multiplier, shift = (
            per_channel(t, first, lanes, "int64") for t in (self.multiplier, self.shift)
        )
        return multiplier, shift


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
    """Residual, rescale, zero point and clamp. The bias holds the residual's zero point."""

    sink: Sink
    scaler: Scaler | None
    float_multiplier: Place | None  # in place of the scaler, where that form is proven equal
    residual: Map | None
    residual_gain: Place | None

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
        tables = [self._load(first + v * lanes, lanes) for v in range(vectors)]
        target = output.at(*corner)
        source: Place = None if self.residual is None else self.residual.at(*corner)
        together = max(4 // vectors, 1)  # four registers narrow to one
        for start in range(0, len(pixels), together):
            group, values = pixels[start : start + together], []
            for pixel in group:
                for v, (total, table) in enumerate(zip(pixel.sums, tables, strict=True)):
                    if self.residual is not None:
                        offset = _offset(self.residual, pixel) + v * lanes * self.residual.itemsize
                        codes = (source + offset).load_as(total.dtype, self.residual.dtype, lanes)
                        total += codes * table["gain"].to(total.dtype)
                    values.append(self._scale(total, table))
            narrowed = self._narrow(f, values)
            for index, pixel in enumerate(group):
                codes = join(narrowed[index * vectors : (index + 1) * vectors])
                codes = self.sink.clamp(codes, first).part(0, count)
                for _ in f.when(pixel.down == 0 or pixel.down < room[0]):
                    for _ in f.when(pixel.across == 0 or pixel.across < room[1]):
                        (target + _offset(output, pixel)).store(codes)

    def _load(self, first: Index, lanes: int) -> dict[str, Value]:
        table = {"zero": per_channel(self.sink.zero_point, first, lanes)}
        if self.residual_gain is not None:
            table["gain"] = per_channel(self.residual_gain, first, lanes)
        if self.scaler is not None:
            table["multiplier"], table["shift"] = self.scaler.load(first, lanes)
        else:
            table["float"] = per_channel(self.float_multiplier, first, lanes, "float32")
            table["zero"] -= MAGIC_BITS
        return table

    def _scale(self, total: Value, table: dict[str, Value]) -> Value:
        """The rounded product with its zero point, not yet saturated."""
        if self.scaler is None:
            rounded = total.to("float32").overloaded("llvm.fma", table["float"], MAGIC)
            return rounded.view("int32") + table["zero"]
        scaled: Value = rounding.scale(total.to("int64"), table["multiplier"], table["shift"])
        return scaled + table["zero"].to("int64")

    def _narrow(self, f: Frame, values: list[Value]) -> list[Value]:
        if self.scaler is not None or self.sink.map.dtype != "uint8":
            return [self.sink.saturate(value) for value in values]
        lanes, padded = f.isa.lanes, values + values[-1:] * 3
        packed = [f.isa.saturate_to_bytes(*padded[i : i + 4]) for i in range(0, len(values), 4)]
        return [packed[i // 4].part(i % 4 * lanes, lanes) for i in range(len(values))]


def _offset(tensor: Map, pixel: Pixel) -> Index:
    return tensor.pitch * pixel.down + tensor.pixel * pixel.across
