"""The engines' times on one input, as they take turns."""

import statistics
import timeit
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from benchmarks.engines import OURS, Engine
from benchmarks.photos import Tensor
from bittrue.report.timing import take_turns

Files = Mapping[str, tuple[Engine, Path]]

ROUNDS = 3
SHORT_ROUNDS = 40  # a shared core changes speed within a second, and all engines should meet that


def median_ms(files: Files, x: Tensor, threads: int, seconds: float) -> dict[str, float]:
    """For a batch, each engine has the time of its fastest mode."""
    if len(x) == 1:
        calls = {name: partial(e.load(path, threads), x) for name, (e, path) in files.items()}
        timings = take_turns(calls, seconds, rounds=SHORT_ROUNDS, pauses=threads > 1)
        return {name: timing.median_ms for name, timing in timings.items()}
    modes = {
        (name, number): partial(call, x)
        for name, (engine, path) in files.items()
        for number, call in enumerate(engine.load_for_batches(path, threads, len(x)))
    }
    times = _few_turns(modes, seconds)
    return {name: min(ms for (owner, _), ms in times.items() if owner == name) for name in files}


def _few_turns[Key](calls: Mapping[Key, Callable[[], object]], seconds: float) -> dict[Key, float]:
    """For calls so long that `take_turns` would spend minutes on its forty of each."""
    first = {key: timeit.timeit(call, number=1) for key, call in calls.items()}
    times: dict[Key, list[float]] = {key: [] for key in calls}
    for _ in range(ROUNDS):
        for key, call in calls.items():
            repeats = max(round(seconds / ROUNDS / first[key]), 1)
            times[key] += timeit.repeat(call, repeat=repeats, number=1)
    return {key: 1e3 * statistics.median(each) for key, each in times.items()}


def speedup(times: Mapping[str, float]) -> float:
    """The fastest peer's time over ours."""
    return min(time for name, time in times.items() if name != OURS) / times[OURS]
