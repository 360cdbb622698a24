"""Where to clip transformed tiles, by a named strategy on a histogram of their magnitudes."""

import numpy as np

from bittrue.arith.lanes import Array

STRATEGIES = ("max", "percentile", "mse")
CLIPPED_SHARE = 1e-5  # "percentile" is the 99.999th
DROPPED_BITS = 18  # of a float32, which leaves 32 bins an octave
BINS = 0x7F800000 >> DROPPED_BITS
EDGES = (np.arange(BINS + 1, dtype=np.uint32) << DROPPED_BITS).view(np.float32).astype(np.float64)


class Histogram:
    """Each tap's magnitudes. The bins are a float's leading bits, so no range need be known."""

    def __init__(self, taps: int) -> None:
        self.counts = np.zeros((taps, BINS), np.int64)
        self.greatest = np.zeros(taps)

    def add(self, magnitudes: Array) -> None:
        """Take float32 as [tile, tap, channel]."""
        self.greatest = np.maximum(self.greatest, magnitudes.max((0, 2)))
        for tap, counts in enumerate(self.counts):
            bins = (magnitudes[:, tap].view(np.int32) >> DROPPED_BITS).clip(max=BINS - 1)
            counts += np.bincount(bins.ravel(), minlength=BINS)

    def limits(self, strategy: str, per_tap: bool) -> Array:
        """The magnitude that each tap's largest code should stand for."""
        if per_tap:
            taps = zip(self.counts, self.greatest, strict=True)
            return np.array([_limit(strategy, counts, greatest) for counts, greatest in taps])
        return np.full(len(self.counts), _limit(strategy, self.counts.sum(0), self.greatest.max()))


def _limit(strategy: str, counts: Array, greatest: float) -> float:
    (used,) = np.nonzero(counts[1:])  # zeros have an exact code at any scale
    if strategy == "max" or not used.size:
        return greatest
    counts, tops = counts[used + 1], np.minimum(EDGES[used + 2], greatest)
    if strategy == "percentile":
        return float(tops[np.argmax(counts.cumsum() >= counts.sum() * (1 - CLIPPED_SHARE))])
    values, limits = (EDGES[used + 1] + tops) / 2, tops[:, None]
    rounding = np.minimum(values**2, (limits / 127) ** 2 / 12)
    errors = np.where(values > limits, (values - limits) ** 2, rounding) @ counts
    return float(tops[errors.argmin()])
