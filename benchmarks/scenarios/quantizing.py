"""Seconds and peak megabytes of quantizing, by turns with NNCF, since a machine's speed drifts."""

import statistics
from argparse import Namespace
from collections.abc import Iterator

from benchmarks.engines import OURS, Bittrue, contenders
from benchmarks.scenarios import Row
from benchmarks.workspace import Workspace

TURNS = 3


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    nncf = next(each for each in contenders(options.isa) if each.name == "openvino-performance")
    engines = {OURS: Bittrue(options.isa), "NNCF": nncf}
    for model in options.models:
        turns = [
            [workspace.quantized(model, engine, anew=True)[1] for engine in engines.values()]
            for _ in range(TURNS)
        ]
        row: Row = {"": model}
        for name, costs in zip(engines, zip(*turns, strict=True), strict=True):
            row[f"{name}, s"] = statistics.median(cost.seconds for cost in costs)
            row[f"{name}, MB"] = max(cost.peak_bytes for cost in costs) / 1e6
        yield row
