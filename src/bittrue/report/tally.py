"""A classifier's hits, counted one sample at a time."""

from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Tally:
    """How often the right class is first, and how often it is among the first five."""

    def __init__(self) -> None:
        self.samples = 0
        self._firsts = 0
        self._in_five = 0

    def add(self, scores: NDArray[Any], right: Set[int]) -> None:
        """Count one sample. Of equal scores, the lower index ranks first."""
        ranked = np.argsort(-scores.ravel(), kind="stable")[:5].tolist()
        self.samples += 1
        self._firsts += ranked[0] in right
        self._in_five += not right.isdisjoint(ranked)

    @property
    def top1(self) -> float | None:
        return self._firsts / self.samples if self.samples else None

    @property
    def top5(self) -> float | None:
        return self._in_five / self.samples if self.samples else None
