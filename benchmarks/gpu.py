"""On a GPU: the suite's bytes beside the CPU's, and its speed beside PyTorch's float16."""

import argparse
import statistics
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

import bittrue
from benchmarks.command import add_common_options, execute, write_results
from benchmarks.engines import OURS
from benchmarks.photos import PRESET, Tensor, tensor
from benchmarks.suite import INPUT, SUITE
from benchmarks.timing import speedup
from benchmarks.workspace import Workspace, isolated
from bittrue.errors import require
from bittrue.report.tables import table
from bittrue.report.terminal import stdout
from bittrue.report.timing import take_turns

BATCHES = (1, 128)


def main(arguments: argparse.Namespace) -> None:
    workspace, rows = Workspace(arguments.work, arguments.images, None), []
    photos = islice(cycle(workspace.validation), max(BATCHES))
    x = np.concatenate(list(map(tensor, photos)))
    for name in arguments.models:
        source = workspace.exported(name)
        rows += isolated(_measure, name, source, workspace.calibration, x, arguments.seconds)
    for batch in BATCHES:
        mean = statistics.geometric_mean(row["speedup"] for row in rows if row["batch"] == batch)
        rows.append({"model": "Geometric mean", "batch": batch, "speedup": mean})
    cells = [[f"{v:.3f}" if isinstance(v, float) else str(v) for v in row.values()] for row in rows]
    stdout.print(table(list(rows[0]), cells, "Milliseconds a batch, with the CPU's bytes"))
    write_results(arguments.work / "gpu.json", {"rows": rows})


def _measure(
    name: str, source: Path, photos: list[Path], x: Tensor, seconds: float
) -> list[dict[str, Any]]:
    import torch

    path, rows = source.with_suffix(".cuda.safetensors"), []
    for target in "avx512vnni", "cuda":  # the first has Winograd layers, and the second is timed
        on_cpu = bittrue.quantize(source, photos, preprocess=PRESET, target=target)
        on_cpu.save(path)
        model = bittrue.load(path, backend="cuda")
        for batch in (*BATCHES, *BATCHES):  # the later calls replay
            ours, theirs = (m.run(None, {INPUT: x[:batch]})[0] for m in (model, on_cpu))
            require(ours.tobytes() == theirs.tobytes(), f"{name} for {target} differs on the GPU")
    for batch in BATCHES:
        there = torch.from_numpy(x[:batch]).cuda()
        calls = {OURS: lambda there=there: model.run(None, {INPUT: there})}
        timings = take_turns(calls | dict(_float16_calls(name, there)), seconds)
        times = {engine: timing.median_ms for engine, timing in timings.items()}
        rows.append({"model": name, "batch": batch, "speedup": speedup(times), **times})
    return rows


def _float16_calls(name: str, x: Any) -> Iterator[tuple[str, Callable[..., Any]]]:
    """Channels last, BatchNorm folded, cuDNN's benchmark and a CUDA graph; eager and compiled."""
    import timm
    import torch
    from torch.fx.experimental.optimization import fuse

    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    network = fuse(timm.create_model(SUITE[name], pretrained=True).eval())
    network = network.to("cuda", torch.half, memory_format=torch.channels_last)
    half = x.to(torch.half, memory_format=torch.channels_last)
    compiled = torch.compile(network, dynamic=False, mode="max-autotune-no-cudagraphs")
    for label, forward in ("pytorch", network), ("torch.compile", compiled):
        for _ in range(3):
            forward(half)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            forward(half)

        def call(graph: Any = graph, kept: object = (forward, half)) -> None:
            graph.replay()
            torch.cuda.synchronize()

        yield label, call


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    add_common_options(parser, seconds=2.0)
    parser.add_argument("--models", nargs="+", choices=SUITE, default=list(SUITE))
    execute(parser, main)
