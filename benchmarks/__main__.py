"""Export the suite, quantize it with each engine, and print speed and accuracy side by side."""

import argparse
import statistics

from benchmarks.command import add_common_options, count, execute, write_results
from benchmarks.compare import Settings, compare
from benchmarks.suite import SUITE
from benchmarks.tables import model_table, speedup_table
from benchmarks.workspace import Workspace
from bittrue.report.terminal import stdout

# How the names of the engines in each begin.
RIVALS = {"OpenVINO and ONNX Runtime": ("openvino", "onnxruntime"), "the fastest peer": ("",)}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add_common_options(parser, seconds=3.0)
    parser.add_argument("--models", nargs="+", choices=SUITE, default=list(SUITE))
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--batch",
        type=count,
        default=1,
        metavar="N",
        help="time N photos a call, each peer in the faster of its throughput modes",
    )
    mode.add_argument(
        "--calibration",
        type=count,
        metavar="N",
        help="calibrate every engine on only N photos, and time nothing",
    )
    return parser


def main(arguments: argparse.Namespace) -> None:
    threads = () if arguments.calibration else tuple(arguments.threads)
    settings = Settings(arguments.isa, threads, arguments.seconds, arguments.reuse, arguments.batch)
    workspace = Workspace(arguments.work, arguments.images, arguments.isa, arguments.calibration)

    comparisons = {}
    for model in arguments.models:
        comparisons[model] = compare(model, workspace, settings)
        stdout.print(model_table(model, comparisons[model]), "")
    means = {
        threads: statistics.geometric_mean(each.speedups[threads] for each in comparisons.values())
        for threads in settings.threads
    }
    if means:
        for title, peers in RIVALS.items():
            stdout.print(speedup_table(comparisons, threads, peers, f"Speed over {title}"), "")

    name = "results"
    if arguments.batch > 1:
        name += f"-batch{arguments.batch}"
    if arguments.calibration:
        name += f"-calibration{arguments.calibration}"
    write_results(
        arguments.work / f"{name}.json",
        {"settings": settings, "models": comparisons, "geometric_mean_speedups": means},
    )


if __name__ == "__main__":
    execute(make_parser(), main)
