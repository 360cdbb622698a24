"""Peak megabytes of a new process that imports an engine, loads a model and runs it."""

import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.engines import OURS, Engine, OpenVino, contenders
from benchmarks.photos import Tensor, tensor
from benchmarks.scenarios import Row
from benchmarks.workspace import Workspace, isolated, peak_bytes

CALLS = 10


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    x, threads = tensor(workspace.validation[0]), max(options.threads)
    for model in options.models:
        yield {"": f"{model}, before the import", "first process": isolated(peak_bytes) / 1e6}
        for engine in contenders(options.isa):
            path, _ = workspace.quantized(model, engine, engine.name == OURS and not options.reuse)
            with TemporaryDirectory() as cache:
                caching = (
                    replace(engine, cache=Path(cache)) if isinstance(engine, OpenVino) else engine
                )
                first = isolated(_peak, engine, path, threads, x, cache)
                if caching is not engine:  # it caches only when asked to
                    isolated(_peak, caching, path, threads, x, cache)
                later = isolated(_peak, caching, path, threads, x, cache)
            yield {
                "": f"{model}, {engine.name}",
                "first process": first / 1e6,
                "with a full cache": later / 1e6,
            }


def _peak(engine: Engine, path: Path, threads: int, x: Tensor, cache: str) -> int:
    os.environ["BITTRUE_CACHE"] = cache
    call = engine.load(path, threads)
    for _ in range(CALLS):
        call(x)
    return peak_bytes()
