"""`bittrue run` on the validation JPEGs beside a Pillow and OpenVINO script, start to exit."""

import resource
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import product

from benchmarks.engines import OURS, Bittrue, OpenVino
from benchmarks.scenarios import Row
from benchmarks.scenarios.cores import use_cores
from benchmarks.workspace import Workspace, isolated, peak_bytes

FEW = 10  # photos: beside all of them, these show the start's cost and whether memory grows
SHORT_RUNS = 5  # of which the median counts


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    photos = workspace.validation
    isa = ["--isa", options.isa] if options.isa else []
    for model in options.models:
        ours, _ = workspace.quantized(model, Bittrue(options.isa), anew=not options.reuse)
        theirs, _ = workspace.quantized(model, OpenVino("performance"), anew=False)
        for cores in options.threads:
            commands = {
                OURS: ["bittrue", "run", ours, "--json", "--threads", cores, *isa],
                "script": [f"{__package__}.classify_with_openvino", theirs, cores],
            }
            for command in commands.values():
                isolated(_run, [*command, photos[0]], cores)  # fills the caches
            for some, (name, command) in product((photos[:FEW], photos), commands.items()):
                repeats = 1 if some is photos else SHORT_RUNS
                runs = sorted(isolated(_run, [*command, *some], cores) for _ in range(repeats))
                seconds, peak = runs[repeats // 2]
                yield {
                    "": f"{model}, {name}",
                    "cores": cores,
                    "photos": len(some),
                    "seconds": seconds,
                    "peak MB": peak / 1e6,
                }


def _run(command: Sequence[object], cores: int) -> tuple[float, int]:
    use_cores(cores)
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", *map(str, command)], stdout=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - start, peak_bytes(resource.RUSAGE_CHILDREN)
