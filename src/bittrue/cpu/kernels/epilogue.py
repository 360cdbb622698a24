"""From sums to stored codes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import batched, cycle, islice, product

from bittrue.arith.codes import code_range
from bittrue.cpu.counting import vector_width
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.activations import Curve, Gate
from bittrue.cpu.kernels.kernel import Frame, Map, Place
from bittrue.cpu.kernels.movement import excess
from bittrue.cpu.kernels.scaler import Constants, FloatScaler, Scaler, per_channel
from bittrue.cpu.llvm import Index, Value, join
from bittrue.cpu.llvm.bundle import Bundle

NARROWED_TOGETHER = 4  # registers of sums that become one of bytes
FEW_CHANNELS = 4  # up to so many, several pixels pass through in one register


@dataclass(frozen=True)
class Sink:
    """An output map, with its zero points. A bound is None where it is the type's own."""

    map: Map
    zero_point: Place
    low: Place | None
    high: Place | None

    def saturate(self, values: Value) -> Value:
        return values.clip(*code_range(self.map.dtype)).to(self.map.dtype)

    def clamp(self, codes: Value, first: Index) -> Value:
        low, high = (
            None if table is None else table.entries(first, self.map.dtype, codes.lanes)
            for table in (self.low, self.high)
        )
        return codes.clip(low, high, signed=self.map.dtype == "int32")


@dataclass(frozen=True)
class Pixel:
    """Where one pixel's sums go: `down` and `across` from a corner, if that is on the map."""

    down: int
    across: int
    sums: Sequence[Value]


Slots = list[tuple[tuple[Pixel, ...], int]]  # for each register: its pixels, and which vector


@dataclass(frozen=True)
class Epilogue:
    """Residual, rescale, activation, zero point, clamp. The bias has the residual's zero point."""

    sink: Sink
    scaler: Scaler | None  # None where the sums are already an activation's input
    curve: Curve | Gate | None
    residual: Map | None
    residual_gain: Place | None

    def on(self, view: Callable[[Map], Map]) -> "Epilogue":
        """The same for another view of its maps."""
        residual = self.residual and view(self.residual)
        return replace(self, sink=replace(self.sink, map=view(self.sink.map)), residual=residual)

    def loosened(self, block: int) -> "Epilogue":
        return self.on(lambda each: each.loosened(block))

    @property
    def together(self) -> int:
        """Registers of sums that pass through side by side."""
        return self.curve.together if self.curve else NARROWED_TOGETHER

    def prepare(self, isa: Isa) -> Callable[[Bundle, Constants], Bundle]:
        """A function from sums to codes that have yet to saturate."""
        curve = None if self.curve is None else self.curve.prepare(isa)

        def finish(sums: Bundle, constants: Constants) -> Bundle:
            zero = constants(self.sink.zero_point, "int32")
            if self.scaler is not None:
                sums = self.scaler.apply(sums, constants, self.curve.excess if self.curve else zero)
            return curve(sums, zero, constants) if curve else sums

        return finish

    def words(self, isa: Isa, values: list[Value]) -> list[Value]:
        """Such codes, less their excess as int16, with two registers of sums in each."""
        lost = excess(self.sink.map.dtype, "int16")
        if values[0].dtype == "int16":
            return values
        if isinstance(self.scaler, FloatScaler) and self.scaler.in_low_word:
            return isa.low_words(values)
        if lost or values[0].dtype == "int64":
            limits = code_range(self.sink.map.dtype)
            values = [each.clip(*limits).to("int32") - lost for each in values]
        return isa.saturate_to_words(values)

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
        vectors, target = len(pixels[0].sums), output.at(*corner)
        source: Place = None if self.residual is None else self.residual.at(*corner)
        is_narrow = count <= min(FEW_CHANNELS, lanes) and len(pixels) > 1
        span = vector_width(count) if is_narrow else lanes  # of a pixel in a register

        def merged(parts: Iterable[Value]) -> Value:
            return join(list(islice(cycle(parts), lanes // span)))

        @cache
        def load(table: Place, dtype: str, v: int) -> Value:
            return merged([per_channel(table, first + v * lanes, span, dtype)])

        def residual(pixel: Pixel, v: int, wide: str) -> Value:
            assert self.residual is not None
            place = source + (_offset(self.residual, pixel) + v * lanes * self.residual.itemsize)
            codes: Value = place.load_as(wide, self.residual.dtype, span)
            return codes

        finish, together = self.prepare(f.isa), max(self.together // vectors, 1)
        for group in batched(batched(pixels, lanes // span), together):
            slots = list(product(group, range(vectors)))

            def constants(table: Place, dtype: str, slots: Slots = slots) -> Bundle:
                return Bundle(load(table, dtype, v) for _, v in slots)

            sums = Bundle(merged(p.sums[v].part(0, span) for p in mates) for mates, v in slots)
            if self.residual is not None:
                wide = sums.values[0].dtype
                added = Bundle(merged(residual(p, v, wide) for p in mates) for mates, v in slots)
                sums += added * constants(self.residual_gain, wide)
            narrowed = self._narrow(f, finish(sums, constants).values)
            for mates, registers in zip(group, batched(narrowed, vectors), strict=False):
                for n, pixel in enumerate(mates):
                    codes = join(registers).part(n * span, vectors * span)
                    codes = self.sink.clamp(codes, first).part(0, count)
                    places = zip((pixel.down, pixel.across), room, strict=True)
                    tests = [place == 0 or place < left for place, left in places]
                    f.store_if(tests, target + _offset(output, pixel), codes)

    def _narrow(self, f: Frame, values: list[Value]) -> list[Value]:
        """Codes for each register of sums, and perhaps some spare ones."""
        lanes, dtype = f.isa.lanes, self.sink.map.dtype
        if dtype == "uint16" and values[0].dtype == "int16":
            ordered = (f.isa.in_order(each) ^ -excess(dtype, "int16") for each in values)
            return [codes.part(start, lanes) for codes in ordered for start in (0, lanes)]
        if dtype != "uint8":
            return [self.sink.saturate(value) for value in values]
        packed = f.isa.saturate_to_bytes(self.words(f.isa, values))
        return [codes.part(n * lanes, lanes) for codes in packed for n in range(4)]


def _offset(tensor: Map, pixel: Pixel) -> Index:
    return tensor.pitch * pixel.down + tensor.pixel * pixel.across
