"""Peak megabytes of a new process that imports an engine, loads a model and runs it."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.engines import OURS, Engine, contenders
from benchmarks.photos import Tensor, tensor
from benchmarks.scenarios import Row
from benchmarks.workspace import Workspace, isolated, peak_bytes

CALLS = 10


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    x, threads = tensor(workspace.validation[0]), max(options.threads)
    for model in options.models:
        row: Row = {"": model, "before the import": isolated(peak_bytes) / 1e6}
        for engine in contenders(options.isa):
            path, _ = workspace.quantized(model, engine, engine.name == OURS and not options.reuse)
            if engine.name == OURS:
                isolated(_peak, engine, path, threads, x)  # fills the cache of compiled code
            row[engine.name] = isolated(_peak, engine, path, threads, x) / 1e6
        yield row


def _peak(engine: Engine, path: Path, threads: int, x: Tensor) -> int:
    call = engine.load(path, threads)
    for _ in range(CALLS):
        call(x)
    return peak_bytes()
