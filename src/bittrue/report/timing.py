"""Timing several calls fairly on a machine whose speed drifts."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bittrue.report.progress import Progress

_LEAST_CALLS = 30
# Engines keep their threads spinning after a call, which would slow whichever comes next.
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Timing:
    median_ms: float
    fastest_ms: float
    p90_ms: float
    calls: int


def take_turns(
    calls: Mapping[str, Callable[[], object]],
    seconds: float,
    progress: Progress | None = None,
    rounds: int = 10,
    pauses: bool = True,
) -> dict[str, Timing]:
    """Time each call for about `seconds` in all, in short blocks that alternate."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for turn in range(rounds):
        if progress:
            progress("timing", turn, rounds)
        for name, call in calls.items():
            if pauses and len(calls) > 1:
                time.sleep(min(_PAUSE_SECONDS, seconds))
            samples[name] += _block(call, seconds / rounds, _LEAST_CALLS / rounds)
    return {
        name: Timing(
            median_ms=statistics.median(times),
            fastest_ms=min(times),
            p90_ms=statistics.quantiles(times, n=10, method="inclusive")[-1],
            calls=len(times),
        )
        for name, times in samples.items()
    }


def _block(call: Callable[[], object], seconds: float, least: float) -> list[float]:
    call()  # Not timed: it wakes the threads and refills the caches.
    milliseconds: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(milliseconds) < least:
        call()
        milliseconds.append((time.perf_counter() - start) * 1e3)
    return milliseconds
