"""What the quantizer chose, and what it measured."""

from dataclasses import dataclass

RUINED_DECIBELS = 6


@dataclass(frozen=True)
class Summary:
    target: str
    samples: int  # that were fitted; with none, an already quantized model is judged on noise
    held_out: int  # judged but not fitted; with none, the figures are of fitted samples
    sqnr: dict[str, float]  # decibels, by output
    agreement: float | None  # the share of samples whose top class is float's
    algorithms: dict[str, str]  # of each layer that Winograd suits
    weight_bytes: int
    direct_weight_bytes: int
    float_operators: tuple[str, ...]
    wide_tensors: tuple[str, ...]  # kept in 16 bits by `keep`, or since 8 would ruin the result
    decided_outputs: tuple[str, ...] = ()  # indices and picks; `sqnr` has what they come from
    accumulator_bits: int | None = None  # that every sum is proven to fit, if the user set them
    unlimited_sqnr: dict[str, float] | None = None  # of the same model without that limit
    seconds: float = 0.0  # not stored, so that the same inputs give the same file

    @property
    def ruin(self) -> str | None:
        """What is wrong, if an output has more noise than a usable model would."""
        name = min(self.sqnr, key=self.sqnr.__getitem__)
        if self.sqnr[name] >= RUINED_DECIBELS:
            return None
        return f"quantizing ruins output {name!r}: its SQNR is only {self.sqnr[name]:.1f} dB"
