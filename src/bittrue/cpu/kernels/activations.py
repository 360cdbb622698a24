"""Tables and gates, which run on a layer's sums before they are stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bittrue.arith import pieces
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import Place
from bittrue.cpu.kernels.scaler import Constants, Scaler
from bittrue.cpu.llvm import Value
from bittrue.cpu.llvm.bundle import Bundle

# From an activation's input and the output's zero points, to its codes before they saturate.
Finish = Callable[[Bundle, Bundle, Constants], Bundle]
Evaluate = Callable[[Bundle, Constants], Bundle]


@dataclass(frozen=True)
class Parabolas:
    """A table's pieces, which each lane looks up."""

    shape: Place  # int32: the pieces' width in bits, the first one's place, and the bends' shift
    coefficients: tuple[Place, ...]  # bases, slopes and bends
    rows: Place | None  # where each channel's own pieces start, if it has such

    def prepare(self, isa: Isa) -> Evaluate:
        width_bits, start, bend_shift = (
            (self.shape + 4 * n).load("int32").splat(isa.lanes) for n in range(3)
        )
        lookups = [
            table.gather if self.rows is not None else isa.lookup(table)
            for table in self.coefficients
        ]

        def evaluate(argument: Bundle, constants: Constants) -> Bundle:
            piece = pieces.piece_of(argument, width_bits, start)
            if self.rows is not None:
                piece += constants(self.rows, "int32")
            bend, slope, base = map(piece.map, lookups[::-1])
            value: Bundle = pieces.parabola(argument, base, slope, bend, bend_shift)
            return value

        return evaluate


@dataclass(frozen=True)
class Hinge:
    """The pieces of a table that is two lines in each channel, which meet at zero."""

    base: Place
    slopes: tuple[Place, ...]  # below zero, and from there on

    def prepare(self, isa: Isa) -> Evaluate:
        def evaluate(argument: Bundle, constants: Constants) -> Bundle:
            below, above = (constants(table, "int32") for table in self.slopes)
            slope = argument.map(lambda t, a, b: (t < 0).select(a, b), below, above)
            value: Bundle = pieces.line(argument, constants(self.base, "int32"), slope)
            return value

        return evaluate


@dataclass(frozen=True)
class Curve:
    """A table. A float's bits arrive with an `excess`, and are clamped before it is taken off."""

    excess: int
    low: Place  # with the excess, as is high
    high: Place
    pieces: Parabolas | Hinge
    scaler: Scaler
    together = 8  # registers of sums that pass through it side by side

    def prepare(self, isa: Isa) -> Finish:
        """Load what all channels share."""
        evaluate = self.pieces.prepare(isa)

        def finish(codes: Bundle, zero: Bundle, constants: Constants) -> Bundle:
            low, high = (constants(table, codes.values[0].dtype) for table in (self.low, self.high))
            argument = codes.clip(low, high).to("int32") - self.excess
            return self.scaler.apply(evaluate(argument, constants), constants, zero)

        return finish


@dataclass(frozen=True)
class GatePieces:
    width_bits: int
    coefficients: tuple[Place, ...]  # bases, slopes, any bends; by a piece's place modulo 32

    def prepare(self, isa: Isa) -> Callable[[Bundle], Bundle]:
        lookups = [isa.lookup_words(table) for table in self.coefficients]

        def factor(argument: Bundle) -> Bundle:
            piece = argument >> self.width_bits
            base, slope, *bend = (Bundle(look_up(piece.values)) for look_up in lookups)
            offset = pieces.knot_offset(argument, self.width_bits)
            multiply = partial(_multiply, isa)
            value: Bundle = pieces.gate_factor(
                offset, base, slope, next(iter(bend), None), multiply
            )
            return value

        return factor


@dataclass(frozen=True)
class Ramp:
    """The pieces of a gate that are one line over its domain, as hard swish's are."""

    line: Place  # int16: slope and base

    def prepare(self, isa: Isa) -> Callable[[Bundle], Bundle]:
        slope, base = _two_words(isa, self.line)
        return lambda argument: argument.map(pieces.ramp_factor, slope, base)


def _multiply(isa: Isa, a: Bundle, b: Bundle) -> Bundle:
    return a.map(isa.shrink, b)


def _two_words(isa: Isa, place: Place) -> list[Value]:
    return [place.entries(n, "int16").splat(2 * isa.lanes) for n in range(2)]


@dataclass(frozen=True)
class Gate:
    """Two registers of inputs become one of 16-bit lanes, and so does each result."""

    limits: tuple[Place, ...]  # of the input, if they are narrower than 16 bits
    shrink: Place
    domain: Place  # int16: its two ends
    factor: GatePieces | Ramp
    divisor: Place  # 2^(31 - shift)
    is_wide: bool  # whether its output has 16 bits, and so comes less half their range
    excess, together = 0, 16

    def prepare(self, isa: Isa) -> Finish:
        """Load what all channels share."""
        (low, high), factor_of = _two_words(isa, self.domain), self.factor.prepare(isa)
        multiply = partial(_multiply, isa)

        def words(wide: Bundle) -> Bundle:
            return Bundle(isa.saturate_to_words(wide.values))

        def finish(codes: Bundle, zero: Bundle, constants: Constants) -> Bundle:
            if codes.values[0].dtype == "int64":
                codes = codes.clip(*pieces.WORD).to("int32")
            x = words(codes)
            if self.limits:
                x = x.clip(*(words(constants(table, "int32")) for table in self.limits))
            factor = factor_of(multiply(x, words(constants(self.shrink, "int32"))).clip(low, high))
            # Dropping the low half first moves no product past a tie, since there are none.
            upper = ((x.to("int32") * factor.to("int32")) >> 16).to("int16")
            centred = multiply(upper, words(constants(self.divisor, "int32")))
            if not self.is_wide:
                return centred + words(zero)
            return centred.map(Value.overloaded, "llvm.sadd.sat", words(zero + pieces.WORD[0]))

        return finish
