"""One model through every engine: accuracy, speed and the cost of quantizing."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import bittrue
from benchmarks.engines import FLOAT, OURS, Engine, OnnxRuntime, contenders
from benchmarks.photos import Tensor, tensor
from benchmarks.timing import median_ms, speedup
from benchmarks.workspace import Cost, Workspace, isolated
from bittrue.arith.quality import Sqnr
from bittrue.cpu import usable_cpus
from bittrue.errors import require
from bittrue.report.tally import Tally


@dataclass(frozen=True)
class Settings:
    isa: str | None
    threads: tuple[int, ...]
    seconds: float
    reuse: bool
    batch: int


@dataclass
class Score:
    """One engine on one model. The float model has no cost, and is its own reference."""

    top1: float | None
    agreement: float | None
    sqnr: float
    cost: Cost | None
    median_ms: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    """`speedups` has the fastest peer's median over ours, for each thread count."""

    isa: str | None
    scores: dict[str, Score]
    speedups: dict[int, float]
    algorithms: dict[str, int]
    missing: dict[str, str]  # why, for each peer that failed

    def speedup_over(self, peers: tuple[str, ...], threads: int) -> float:
        """Over the fastest of the engines whose names begin so."""
        chosen = (name for name in self.scores if name.startswith((OURS, *peers)))
        timed = {name: self.scores[name].median_ms.get(threads) for name in chosen}
        return speedup({name: median for name, median in timed.items() if median})


def compare(model: str, workspace: Workspace, settings: Settings) -> Comparison:
    """Speed and accuracy of each engine, both from the same file."""
    source = workspace.exported(model)
    most_threads = max(settings.threads, default=usable_cpus())
    exact = workspace.logits(OnnxRuntime(), source, most_threads)
    scores = {FLOAT: _score(exact, exact, None, workspace)}
    files: dict[str, tuple[Engine, Path]] = {}
    missing = {}
    if settings.isa is None:
        files[FLOAT] = (OnnxRuntime(), source)
    for engine in contenders(settings.isa):
        is_ours = engine.name == OURS
        try:
            path, cost = workspace.quantized(model, engine, anew=is_ours and not settings.reuse)
            logits = workspace.logits(engine, path, most_threads, anew=is_ours)
        except Exception as error:  # each engine has its own kinds
            if is_ours:
                raise
            print(f"{engine.name} is left out of {model}: {error}", file=sys.stderr)
            missing[engine.name] = str(error)
            continue
        scores[engine.name] = _score(logits, exact, cost, workspace)
        files[engine.name] = (engine, path)

    require(len(files) > 1, f"no peer can run {model}")
    speedups = {}
    x = np.concatenate(list(map(tensor, islice(cycle(workspace.validation), settings.batch))))
    for threads in settings.threads:
        medians = isolated(median_ms, files, x, threads, settings.seconds)
        for name, median in medians.items():
            scores[name].median_ms[threads] = median
        speedups[threads] = speedup(medians)
    isa, algorithms = isolated(_choices, files[OURS][1], settings.isa)
    return Comparison(isa, scores, speedups, dict(Counter(algorithms)), missing)


def _score(logits: Tensor, exact: Tensor, cost: Cost | None, workspace: Workspace) -> Score:
    accuracy, agreement, meter = Tally(), Tally(), Sqnr()
    meter.add(exact, logits, centre=True)
    for image, row, exact_row in zip(workspace.validation, logits, exact, strict=True):
        agreement.add(row, {int(exact_row.argmax())})
        if image in workspace.labels:
            accuracy.add(row, workspace.labels[image])
    return Score(accuracy.top1, agreement.top1, meter.decibels, cost)


def _choices(path: Path, isa: str | None) -> tuple[str | None, Sequence[str]]:
    model = bittrue.load(path, isa=isa)
    return model.isa, list(model.summary.algorithms.values())
