"""One model through every engine: accuracy, speed and the cost of quantizing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import bittrue
from benchmarks.engines import Bittrue, Engine, OnnxRuntime, OpenVino
from benchmarks.photos import Tensor, tensor
from benchmarks.workspace import Cost, Workspace, isolated
from bittrue.arith.quality import Sqnr
from bittrue.report.tally import Tally
from bittrue.report.timing import take_turns

FLOAT = "onnxruntime-float"


@dataclass(frozen=True)
class Settings:
    isa: str | None
    threads: tuple[int, ...]
    seconds: float
    reuse: bool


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


def compare(model: str, workspace: Workspace, settings: Settings) -> Comparison:
    """Speed and accuracy of each engine, both from the same file."""
    source = workspace.exported(model)
    most_threads = max(settings.threads)
    exact = workspace.logits(OnnxRuntime(), source, most_threads)
    scores = {FLOAT: _score(exact, exact, None, workspace)}
    ours = Bittrue(settings.isa)
    engines: list[Engine] = [ours, OpenVino("performance"), OpenVino("mixed")]
    files: dict[str, tuple[Engine, Path]] = {}
    # ONNX Runtime cannot be held to an instruction set.
    if settings.isa is None:
        engines.append(OnnxRuntime())
        files[FLOAT] = (OnnxRuntime(), source)
    for engine in engines:
        path, cost = workspace.quantized(model, engine, anew=engine is ours and not settings.reuse)
        logits = workspace.logits(engine, path, most_threads, anew=engine is ours)
        scores[engine.name] = _score(logits, exact, cost, workspace)
        files[engine.name] = (engine, path)

    speedups = {}
    for threads in settings.threads:
        medians = isolated(_time, files, workspace.validation[0], threads, settings.seconds)
        for name, median in medians.items():
            scores[name].median_ms[threads] = median
        our_median = medians.pop(ours.name)
        speedups[threads] = min(medians.values()) / our_median
    isa, algorithms = isolated(_choices, files[ours.name][1], settings.isa)
    return Comparison(isa, scores, speedups, dict(Counter(algorithms)))


def _score(logits: Tensor, exact: Tensor, cost: Cost | None, workspace: Workspace) -> Score:
    accuracy, agreement, meter = Tally(), Tally(), Sqnr()
    meter.add(exact, logits, centre=True)
    for image, row, exact_row in zip(workspace.validation, logits, exact, strict=True):
        agreement.add(row, {int(exact_row.argmax())})
        if image in workspace.labels:
            accuracy.add(row, workspace.labels[image])
    return Score(accuracy.top1, agreement.top1, meter.decibels, cost)


def _time(
    files: dict[str, tuple[Engine, Path]], image: Path, threads: int, seconds: float
) -> dict[str, float]:
    x = tensor(image)
    calls = {name: partial(engine.load(path, threads), x) for name, (engine, path) in files.items()}
    return {name: timing.median_ms for name, timing in take_turns(calls, seconds).items()}


def _choices(path: Path, isa: str | None) -> tuple[str | None, Sequence[str]]:
    model = bittrue.load(path, isa=isa)
    return model.isa, list(model.summary.algorithms.values())
