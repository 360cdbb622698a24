"""How wide a layer's registers must be, from the file alone."""

from dataclasses import dataclass, field, replace

from bittrue.arith import signed_bits
from bittrue.arith.bounds import Interval
from bittrue.arith.lanes import Array
from bittrue.arith.winograd import Matrix
from bittrue.graph import Add, AveragePool, Linear, Operator, Tensor, Winograd
from bittrue.graph.linear import LARGEST_WEIGHT


@dataclass(frozen=True)
class Span:
    """The least and greatest value, and the two's-complement width that holds both."""

    low: int
    high: int
    bits: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "bits", signed_bits(max(self.high, -self.low - 1)))

    @classmethod
    def of(cls, values: Interval | Array) -> "Span":
        low, high = (values.low, values.high) if isinstance(values, Interval) else (values, values)
        return cls(int(low.min()), int(high.max()))

    @classmethod
    def within(cls, magnitude: int) -> "Span":
        return cls(-magnitude, magnitude)

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    def join(self, other: "Span | None") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high)) if other else self


@dataclass(frozen=True)
class Register:
    """One value's range three ways. Each is None where it is not known.

    Attributes:
        worst: For any weights: from the operands' types and the count of terms.
        tight: For this layer's weights, and any input.
        seen: On the given images. It proves nothing.
    """

    worst: Span | None = None
    tight: Span | None = None
    seen: Span | None = None


@dataclass(frozen=True)
class WorstCase:
    """The figures in `terms * a * b * growth + bias + residual`, all magnitudes."""

    terms: int
    a: int
    b: int
    growth: int = 1  # from Winograd's gains and output transform
    bias: int = 0
    residual: int = 0

    @property
    def products(self) -> int:
        return self.terms * self.a * self.b

    @property
    def span(self) -> Span:
        return Span.within(self.products * self.growth + self.bias + self.residual)


SHRUNK = Span(-128, 127)


def worst_case(layer: Operator) -> WorstCase | None:
    if isinstance(layer, Linear):
        plain = WorstCase(
            terms=layer.weights.size // layer.output.channels,
            a=_largest_code(layer.input),
            b=LARGEST_WEIGHT,
            bias=Span.of(layer.bias).magnitude,
            residual=_largest_residual(layer),
        )
        if not isinstance(layer, Winograd):
            return plain
        growth = int(layer.gain.max()) * _growth(layer.tile.output_matrix)
        return replace(plain, terms=layer.weights.shape[2], a=SHRUNK.magnitude, growth=growth)
    if isinstance(layer, Add):
        return WorstCase(
            terms=len(layer.inputs),
            a=max(map(_largest_code, layer.inputs)),
            b=Span.of(layer.multipliers).magnitude,
            bias=Span.of(layer.bias).magnitude,
        )
    if isinstance(layer, AveragePool):
        # A free size counts as 0, and so a mean over a free map has no bound until it runs.
        count = layer.count(tuple(size or 0 for size in layer.input.shape))
        return WorstCase(count, _largest_code(layer.input), 1) if count else None
    return None


def registers(layer: Operator) -> dict[str, Register]:
    """A layer's stages in order, and its accumulator last as "sums", where it has them."""
    worst, sums = worst_case(layer), getattr(layer, "sums", None)
    if worst and isinstance(layer, AveragePool):
        sums = layer.input.quantization.centred * worst.terms
    found = _stages(layer, worst) if worst and isinstance(layer, Winograd) else {}
    if isinstance(sums, Interval):
        found["sums"] = Register(worst.span if worst else None, Span.of(sums))
    return found


def _stages(layer: Winograd, worst: WorstCase) -> dict[str, Register]:
    spans = {
        "transformed": Span.within(_largest_code(layer.input) * _growth(layer.tile.input_matrix)),
        "shrunk": SHRUNK,
        "tap_sums": Span.within(worst.products),
        "gained": Span.within(worst.products * int(layer.gain.max())),
        "products": Span.within(worst.products * worst.growth),
    }
    return {name: Register(spans.get(name), Span.of(v)) for name, v in layer.stages.items()}


def _largest_code(tensor: Tensor) -> int:
    return Span.of(tensor.quantization.centred).magnitude


def _largest_residual(layer: Linear) -> int:
    if layer.residual is None or layer.residual_gain is None:
        return 0
    return Span.of(layer.residual_gain).magnitude * _largest_code(layer.residual)


def _growth(matrix: Matrix) -> int:
    """The most that a transform along both axes can multiply a magnitude by."""
    return max(sum(map(abs, row)) for row in matrix) ** 2
