"""Milliseconds to load a model in a new process, imports aside, from an empty cache and a full."""

import os
import statistics
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.engines import Bittrue, Engine, OpenVino
from benchmarks.photos import Tensor, tensor
from benchmarks.scenarios import Row
from benchmarks.timing import ROUNDS
from benchmarks.workspace import Workspace, isolated


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    ours, theirs = Bittrue(options.isa), OpenVino("performance")
    x, threads = tensor(workspace.validation[0]), max(options.threads)
    for model in options.models:
        our_file, _ = workspace.quantized(model, ours, anew=not options.reuse)
        their_file, _ = workspace.quantized(model, theirs, anew=False)
        times = defaultdict(list)
        for _ in range(ROUNDS):
            with TemporaryDirectory() as cache:
                caching = OpenVino(theirs.preset, Path(cache))
                cases: dict[str, tuple[Engine, Path]] = {
                    "bittrue, cold": (ours, our_file),
                    "bittrue, warm": (ours, our_file),
                    "openvino, no cache": (theirs, their_file),
                    "openvino, cold": (caching, their_file),
                    "openvino, warm": (caching, their_file),
                }
                for name, (engine, path) in cases.items():
                    times[name].append(isolated(_load_ms, engine, path, threads, x, cache))
        for name, pairs in times.items():
            load, answer = map(statistics.median, zip(*pairs, strict=True))
            yield {"": f"{model}, {name}", "load": load, "load and first call": answer}


def _load_ms(
    engine: Engine, path: Path, threads: int, x: Tensor, cache: str
) -> tuple[float, float]:
    os.environ["BITTRUE_CACHE"] = cache
    import_module("bittrue.model" if isinstance(engine, Bittrue) else "openvino")
    start = time.perf_counter()
    call = engine.load(path, threads)
    loaded = time.perf_counter()
    call(x)
    return 1e3 * (loaded - start), 1e3 * (time.perf_counter() - start)
