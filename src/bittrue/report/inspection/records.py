"""What an inspection finds. These are the fields of the JSON."""

from dataclasses import dataclass, field
from typing import Any

from bittrue.graph.tensor import FreeShape
from bittrue.report.inspection.widths import Register, Span, WorstCase


@dataclass(frozen=True)
class Operand:
    """A tensor. A float one has no scales, and no range of `code - zero_point`."""

    name: str
    shape: FreeShape
    dtype: str
    axis: int | None = None
    scale: list[float] = field(default_factory=list)
    zero_point: list[int] = field(default_factory=list)
    centred: Span | None = None


@dataclass(frozen=True)
class Saturation:
    """Shares of a layer's output values that the clamp changed.

    Attributes:
        low, high: Stopped at the least or greatest code of the type. These are losses.
        relu_zeros: Raised to the zero point, as a ReLU does.
        clipped: Stopped at a bound inside the type's range, as a Clip does.
    """

    low: float
    high: float
    relu_zeros: float
    clipped: float


@dataclass(frozen=True)
class Taps:
    """For each Winograd tap, the transformed input's greatest magnitude: proven, and seen.

    `at_limit` is the share of the tap's 8-bit values that are -128 or 127.
    """

    bound: list[int]
    seen: list[int] | None = None
    at_limit: list[float] | None = None


@dataclass(frozen=True)
class Layer:
    """One operator. The fields from `saturation` on need images, and SQNR the float model too.

    Attributes:
        multiplier, shift: For each channel, where the layer rescales. An Add's multipliers are
            those of each input in turn.
        constants: All of the operator's stored fields but its weights.
        registers: By stage; "sums" is the accumulator.
        histogram: Counts of output codes, in 256 equal bins over an 8-bit or 16-bit type.
        sqnr_alone: Decibels, with the layer fed the float model's own inputs, quantized.
        sqnr_accumulated: Decibels, in the whole integer model.
    """

    name: str
    type: str
    algorithm: str
    float_operators: tuple[str, ...]
    inputs: list[Operand]
    outputs: list[Operand]
    weights: Span | None
    multiplier: list[int]
    shift: list[int]
    constants: dict[str, Any]
    worst_case: WorstCase | None
    registers: dict[str, Register]
    taps: Taps | None
    saturation: Saturation | None = None
    histogram: list[int] | None = None
    sqnr_alone: float | None = None
    sqnr_accumulated: float | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Inspection:
    """A model's layers in the order of execution.

    Attributes:
        samples: How many were run; 0 without images.
        worst_layer: The index of the layer with the lowest SQNR alone.
        isa, threads: What the times were measured with.
        skipped: The reason for each image that could not be read, by its path.
    """

    integer_only: bool
    layers: list[Layer]
    samples: int = 0
    worst_layer: int | None = None
    isa: str | None = None
    threads: int | None = None
    skipped: dict[str, str] = field(default_factory=dict)
