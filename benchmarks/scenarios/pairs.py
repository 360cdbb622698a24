"""Milliseconds on a Zen 5 with products in pairs, and of a file whose weights rule those out."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.engines import Bittrue
from benchmarks.photos import Tensor, tensor
from benchmarks.scenarios import Row
from benchmarks.workspace import Workspace, isolated
from bittrue.report.timing import take_turns

PLAIN_TARGET = "x86_64-avx512vnni"


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    x = tensor(workspace.validation[0])
    for model in options.models:
        paired, _ = workspace.quantized(model, Bittrue(None), anew=not options.reuse)
        plain = workspace.for_target(model, PLAIN_TARGET, anew=not options.reuse)
        for threads in options.threads:
            times = isolated(_time, {"paired": paired, "plain": plain}, x, threads, options.seconds)
            yield {"": model, "threads": threads, **times}


def _time(files: dict[str, Path], x: Tensor, threads: int, seconds: float) -> dict[str, float]:
    """On a shared machine, the fastest call is the least disturbed."""
    calls = {name: partial(Bittrue(None).load(path, threads), x) for name, path in files.items()}
    timings = take_turns(calls, seconds)
    medians = {f"{name}, median": each.median_ms for name, each in timings.items()}
    return medians | {f"{name}, fastest": each.fastest_ms for name, each in timings.items()}
