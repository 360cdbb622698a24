"""Time and memory of each command at a usual size, and at ten times that.

python -m benchmarks.scaling FLOAT.onnx PHOTOS [--only depth ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bittrue.errors import Error, require
from bittrue.images import find_images
from bittrue.report.tables import table
from bittrue.report.terminal import stdout

Command = list[str | Path]
WIDTH, SIDE = 32, 16  # of the deep network's maps: small, so that the cost of each layer shows


class Jobs:
    """Each method gives the commands for one size, by name."""

    def __init__(self, source: Path, photos: Path, work: Path) -> None:
        self.source, self.photos, self.work = source, find_images(photos), work
        self.model = work / "model"

    def calibration(self, count: int) -> Iterator[tuple[str, Command]]:
        yield "quantize", self.quantize(count, self.work / "calibrated")

    def folder(self, count: int) -> Iterator[tuple[str, Command]]:
        yield "run", ["run", self.model, self.links(count), "-o", self.work / "outputs.npy"]

    def batch(self, count: int) -> Iterator[tuple[str, Command]]:
        yield "bench", ["bench", self.model, "--batch", str(count), "--seconds", "0.001"]

    def depth(self, count: int) -> Iterator[tuple[str, Command]]:
        source, samples, model = (self.work / name for name in ("deep.onnx", "deep.npy", "deep"))
        onnx.save(deep_network(count), source)
        np.save(samples, np.random.default_rng(0).standard_normal((100, WIDTH, SIDE, SIDE), "f4"))
        yield "quantize", ["quantize", source, samples, "-o", model]
        yield "run", ["run", model, samples, "-o", self.work / "outputs.npy"]

    def quantize(self, count: int, output: Path) -> Command:
        return ["quantize", self.source, self.links(count), "-o", output, "--preprocess=imagenet"]

    def links(self, count: int) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.work))
        for number, photo in enumerate(islice(cycle(self.photos), count)):
            (folder / f"{number:06}{photo.suffix}").symlink_to(photo.resolve())
        return folder


USUAL = {"calibration": 100, "folder": 1000, "batch": 32, "depth": 50}


def deep_network(blocks: int) -> onnx.ModelProto:
    """Each block is `x + relu(conv(x))`, with a 3x3 kernel."""
    random, nodes, weights = np.random.default_rng(0), [], []
    for n in range(blocks):
        kernel = random.normal(0, 1 / (3 * blocks * WIDTH**0.5), (WIDTH, WIDTH, 3, 3))
        weights.append(numpy_helper.from_array(kernel.astype(np.float32), f"w{n}"))
        nodes += [
            helper.make_node("Conv", [f"x{n}", f"w{n}"], [f"c{n}"], pads=[1] * 4),
            helper.make_node("Relu", [f"c{n}"], [f"r{n}"]),
            helper.make_node("Add", [f"x{n}", f"r{n}"], [f"x{n + 1}"]),
        ]
    first, last = (
        helper.make_tensor_value_info(f"x{n}", onnx.TensorProto.FLOAT, [1, WIDTH, SIDE, SIDE])
        for n in (0, blocks)
    )
    graph = helper.make_graph(nodes, "deep", [first], [last], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def cost(command: Command) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a new process."""
    arguments = [sys.executable, "-m", "bittrue", *command]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, f"bittrue {command[0]} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def rows(what: str, commands: Callable[[int], Iterator[tuple[str, Command]]]) -> list[list[str]]:
    sizes = USUAL[what], 10 * USUAL[what]
    usual, tenfold = ({name: cost(command) for name, command in commands(n)} for n in sizes)
    return [
        [
            f"{what}, {sizes[0]:,} and {sizes[1]:,}",
            name,
            *(f"{costs[name][0]:.1f}" for costs in (usual, tenfold)),
            *(f"{costs[name][1]:.0f}" for costs in (usual, tenfold)),
        ]
        for name in usual
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ImageNet classifier in ONNX")
    parser.add_argument("photos", type=Path, help="a folder; its photos are repeated as needed")
    parser.add_argument("--only", nargs="+", choices=USUAL, default=list(USUAL))
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as work:
            jobs = Jobs(options.model, options.photos, Path(work))
            cost(jobs.quantize(16, jobs.model))  # also fills the cache of compiled code
            found = [row for what in options.only for row in rows(what, getattr(jobs, what))]
    except Error as error:
        sys.exit(f"error: {error}")
    headers = "Size", "Command", "CPU s", "at 10x", "Peak MB", "at 10x"
    stdout.print(table(headers, found, names=2))


if __name__ == "__main__":
    main()
