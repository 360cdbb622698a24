"""A call on a tiny model, the CPU that an idle model uses, and more threads than cores."""

import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.engines import Bittrue, Engine
from benchmarks.photos import Tensor, tensor
from benchmarks.scenarios import Row
from benchmarks.scenarios.cores import use_cores
from benchmarks.scenarios.small_models import convolutions
from benchmarks.timing import median_ms
from benchmarks.workspace import Workspace, isolated
from bittrue.report.timing import take_turns

TINY = (1, 3, 4, 4)
THREADS_A_CORE = (1, 2, 4)


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    files, x = isolated(convolutions, workspace.folder, options.isa, 1, TINY, stride=1)
    for threads in options.threads:
        for name, ms in isolated(median_ms, files, x, threads, options.seconds).items():
            yield {"": f"tiny call, {name}", "threads": threads, "µs": 1e3 * ms}

    ours, x = Bittrue(options.isa), tensor(workspace.validation[0])
    paths = {name: workspace.quantized(name, ours, not options.reuse)[0] for name in options.models}
    for (model, path), cores in product(paths.items(), options.threads):
        idle = isolated(_idle_seconds, ours, path, x, cores)
        yield {"": f"{model}, CPU in the next second", "threads": cores, "µs": 1e6 * idle}
        times = isolated(_crowded_ms, ours, path, x, cores, options.seconds)
        for threads, ms in times.items():
            yield {
                "": f"{model}, {cores}-core",
                "threads": threads,
                "µs": 1e3 * ms,
                "slowdown": ms / times[cores],
            }


def _idle_seconds(engine: Engine, path: Path, x: Tensor, threads: int) -> float:
    call = engine.load(path, threads)
    time.sleep(0.5)  # NumPy's own threads spin for a while after loading
    call(x)
    start = time.process_time()
    time.sleep(1)
    return time.process_time() - start


def _crowded_ms(
    engine: Engine, path: Path, x: Tensor, cores: int, seconds: float
) -> dict[int, float]:
    use_cores(cores)
    calls = {str(n * cores): partial(engine.load(path, n * cores), x) for n in THREADS_A_CORE}
    return {int(name): timing.median_ms for name, timing in take_turns(calls, seconds).items()}
