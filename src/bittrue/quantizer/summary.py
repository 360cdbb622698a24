"""What the quantizer chose, and what it measured."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Summary:
    target: str
    samples: int  # that were fitted
    held_out: int  # judged but not fitted; with none, the figures are of fitted samples
    sqnr: dict[str, float]  # decibels, by output
    agreement: float | None  # the share of samples whose top class is float's
    algorithms: dict[str, str]  # of each layer that Winograd suits
    weight_bytes: int
    direct_weight_bytes: int
    float_operators: tuple[str, ...]
    wide_tensors: tuple[str, ...]  # kept in 16 bits
    accumulator_bits: int | None = None  # that every sum is proven to fit, if the user set them
    unlimited_sqnr: dict[str, float] | None = None  # of the same model without that limit
    seconds: float = 0.0  # not stored, so that the same inputs give the same file
