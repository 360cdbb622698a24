"""Photos a second on a local Dask cluster of one-thread workers, after the first result."""

import time
from argparse import Namespace
from collections.abc import Iterator

import bittrue
from benchmarks.engines import Bittrue
from benchmarks.scenarios import Row
from benchmarks.workspace import Workspace
from bittrue.report.running import run_files

PASSES = 4  # over the validation photos


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    from distributed import LocalCluster

    photos = workspace.validation * PASSES
    for name in options.models:
        path, _ = workspace.quantized(name, Bittrue(options.isa), anew=not options.reuse)
        model, rates = bittrue.load(path, isa=options.isa), []
        for workers in options.threads:
            with LocalCluster(
                n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster:
                results = run_files(model, photos, print, cluster=cluster.scheduler_address)
                times = [time.perf_counter() for _ in results]
            rates.append(len(times) / (times[-1] - times[0]))
            yield {
                "": name,
                "workers": workers,
                "photos": rates[-1],
                "speedup": rates[-1] / rates[0],
            }
