"""Milliseconds of an exported model beside the same model in this process, on one thread."""

import ctypes
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bittrue
from benchmarks.engines import Bittrue
from benchmarks.scenarios import Row
from benchmarks.workspace import Workspace, isolated
from bittrue.cpu.export.targets import TARGETS
from bittrue.cpu.isa import host_isas
from bittrue.cpu.plan.memory import allocate
from bittrue.report import export
from bittrue.report.timing import take_turns


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    for model in options.models:
        path, _ = workspace.quantized(model, Bittrue(options.isa), anew=not options.reuse)
        times = isolated(_time, path, options.isa, workspace.validation[0], options.seconds)
        yield {"": model, **times, "speedup": times["run"] / times["exported"]}


def _time(path: Path, isa: str | None, photo: Path, seconds: float) -> dict[str, float]:
    isa = isa or next((name for name in host_isas() if f"x86_64-{name}" in TARGETS), "avx2")
    model = bittrue.load(path, isa=isa, threads=1)
    with TemporaryDirectory() as folder:
        made, library = export(model, f"x86_64-{model.isa}", folder), f"{folder}/model.so"
        subprocess.run(["cc", "-shared", made.object, "-o", library], check=True)
        run = ctypes.CDLL(library).model_run
    assert model.preprocess is not None
    buffers = (
        model.preprocess.pixels(photo),
        np.zeros(made.ram_bytes - made.workspace_bytes, np.uint8),
        allocate(made.workspace_bytes),
    )
    calls = {
        "run": partial(model.run, None, model.prepare(photo)),
        "exported": partial(run, *(ctypes.c_void_p(buffer.ctypes.data) for buffer in buffers)),
    }
    return {name: timing.median_ms for name, timing in take_turns(calls, seconds).items()}
