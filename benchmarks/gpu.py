"""On a GPU: the suite's bytes beside the CPU's, and its speed beside PyTorch's float16."""

import argparse
import statistics
from collections.abc import Callable, Iterator
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

import bittrue
from benchmarks.command import add_common_options, execute, write_results
from benchmarks.engines import OURS
from benchmarks.photos import Tensor, tensor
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
        for target in "avx512vnni", "cuda":  # the first has Winograd layers; the second is timed
            path = workspace.for_target(name, target, anew=not arguments.reuse)
            isolated(_require_same_bytes, path, x)
        rows += [isolated(_measure, name, path, x[:n], arguments.seconds) for n in BATCHES]
    for batch in BATCHES:
        mean = statistics.geometric_mean(row["speedup"] for row in rows if row["batch"] == batch)
        rows.append({"model": "Geometric mean", "batch": batch, "speedup": mean})
    cells = [[f"{v:.3f}" if isinstance(v, float) else str(v) for v in row.values()] for row in rows]
    stdout.print(table(list(rows[0]), cells, "Milliseconds a batch, with the CPU's bytes"))
    write_results(arguments.work / "gpu.json", {"rows": rows})


def _require_same_bytes(path: Path, x: Tensor) -> None:
    models = bittrue.load(path, backend="cuda"), bittrue.load(path)
    for batch in BATCHES:
        ours, theirs = (model.run(None, {INPUT: x[:batch]})[0] for model in models)
        require(ours.tobytes() == theirs.tobytes(), f"{path.name} differs on the GPU")


def _measure(name: str, path: Path, x: Tensor, seconds: float) -> dict[str, Any]:
    import torch

    model, there = bittrue.load(path, backend="cuda"), torch.from_numpy(x).cuda()
    calls = {OURS: lambda: model.run(None, {INPUT: there}), **dict(_float16_calls(name, there))}
    times = {engine: timing.median_ms for engine, timing in take_turns(calls, seconds).items()}
    return {"model": name, "batch": len(x), "speedup": speedup(times), **times}


def _float16_calls(name: str, x: Any) -> Iterator[tuple[str, Callable[..., Any]]]:
    """Channels last, BatchNorm folded, cuDNN's benchmark and a CUDA graph; eager and compiled."""
    import timm
    import torch

    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    network = timm.create_model(SUITE[name]).eval()  # only timed, so its weights are random
    _fold_batch_norms(network)
    network = network.to("cuda", torch.half, memory_format=torch.channels_last)
    half = x.to(torch.half, memory_format=torch.channels_last)
    compiled = torch.compile(network, dynamic=False, options={"freezing": True})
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


def _fold_batch_norms(network: Any) -> None:
    """In the suite, each follows its convolution. Some of timm's hold an activation too."""
    from torch import nn

    for (before, convolution), (name, norm) in pairwise(list(network.named_modules())):
        if isinstance(norm, nn.BatchNorm2d):
            network.set_submodule(before, nn.utils.fuse_conv_bn_eval(convolution, norm))
            network.set_submodule(name, getattr(norm, "act", nn.Identity()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    add_common_options(parser, seconds=2.0)
    parser.add_argument("--models", nargs="+", choices=SUITE, default=list(SUITE))
    execute(parser, main)
