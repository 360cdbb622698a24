"""Export the suite, quantize it with each engine, and print speed and accuracy side by side."""

import argparse
import os
import platform
import statistics
import sys
from importlib.metadata import version
from pathlib import Path

import msgspec

from benchmarks.compare import Settings, compare
from benchmarks.engines import OPENVINO_CAPS
from benchmarks.suite import SUITE
from benchmarks.tables import model_table, speedup_table
from benchmarks.workspace import Workspace
from bittrue.errors import Error, require
from bittrue.files import replacing
from bittrue.report.terminal import stdout


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--images",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="ImageNet photos in calibration/ and validation/, with labels in validation.csv",
    )
    parser.add_argument("--models", nargs="+", choices=SUITE, default=list(SUITE))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    parser.add_argument(
        "--isa",
        choices=OPENVINO_CAPS,
        help="hold us and OpenVINO to this instruction set, and leave ONNX Runtime out",
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/benchmarks"),
        metavar="DIR",
        help="for the models and results.json (default: %(default)s)",
    )
    parser.add_argument("--seconds", type=float, default=3.0, help="of timing for each engine")
    parser.add_argument("--reuse", action="store_true", help="keep our last quantized models too")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    require(min(arguments.threads) > 0 < arguments.seconds, "threads and seconds must be above 0")
    if arguments.isa:
        os.environ["ONEDNN_MAX_CPU_ISA"] = OPENVINO_CAPS[arguments.isa]
    settings = Settings(arguments.isa, tuple(arguments.threads), arguments.seconds, arguments.reuse)
    workspace = Workspace(arguments.work, arguments.images, arguments.isa)

    comparisons = {}
    for model in arguments.models:
        comparisons[model] = compare(model, workspace, settings)
        stdout.print(model_table(model, comparisons[model]), "")
    means = {
        threads: statistics.geometric_mean(each.speedups[threads] for each in comparisons.values())
        for threads in settings.threads
    }
    stdout.print(speedup_table(comparisons, means))

    results = {
        "platform": platform.platform(),
        "versions": {
            name: version(name) for name in ("bittrue", "nncf", "onnxruntime", "openvino")
        },
        "settings": settings,
        "models": comparisons,
        "geometric_mean_speedups": means,
    }
    path = arguments.work / "results.json"
    with replacing(path) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(results)))
    stdout.print(f"\nWrote {path}")


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"error: {error}")
