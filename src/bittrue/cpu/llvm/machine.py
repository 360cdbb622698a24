"""The processor that code is compiled for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    """What the compiler may use: the baseline of a triple, and these features, never the host's."""

    triple: str
    features: tuple[str, ...] = ()
