"""Microseconds of five 3x3 stride-2 convolutions of 16 channels."""

from argparse import Namespace
from collections.abc import Iterator

from benchmarks.scenarios import Row
from benchmarks.scenarios.small_models import convolutions
from benchmarks.timing import median_ms, speedup
from benchmarks.workspace import Workspace, isolated

SHAPES = ((1, 3, 32, 32), (1, 3, 224, 224), (1, 16, 224, 224))


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    for shape in SHAPES:
        files, x = isolated(convolutions, workspace.folder, options.isa, 5, shape, stride=2)
        for threads in options.threads:
            times = isolated(median_ms, files, x, threads, options.seconds)
            yield {
                "input": "x".join(map(str, shape[1:])),
                "threads": threads,
                "speedup": speedup(times),
                **{name: 1e3 * ms for name, ms in times.items()},
            }
