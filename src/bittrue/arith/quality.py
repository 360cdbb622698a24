"""How near an integer model's outputs come to the float model's."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

BEST_DECIBELS = 150.0  # about float32's own precision; keeps the figure finite


@dataclass
class Sqnr:
    """Signal to quantization noise, summed over any number of batches."""

    signal: float = 0.0
    noise: float = 0.0

    def add(self, exact: ArrayLike, approximate: ArrayLike, centre: bool = False) -> None:
        """`centre` subtracts each sample's mean, which for logits changes no probability."""
        signal = np.asarray(exact, np.float64)
        noise = np.asarray(approximate, np.float64) - signal
        if centre and signal[0].size > 1:
            axes = tuple(range(1, signal.ndim))
            signal, noise = (part - part.mean(axes, keepdims=True) for part in (signal, noise))
        self.signal += float(np.square(signal).sum())
        self.noise += float(np.square(noise).sum())

    @property
    def decibels(self) -> float:
        if self.noise == 0 or self.signal == 0 or not math.isfinite(self.noise):
            return -BEST_DECIBELS if self.noise else BEST_DECIBELS
        return min(10 * math.log10(self.signal / self.noise), BEST_DECIBELS)
