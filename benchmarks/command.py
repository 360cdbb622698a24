"""What the benchmarks' commands share: their options, their errors and their JSON."""

import argparse
import os
import platform
import sys
from collections.abc import Callable, Mapping
from importlib.metadata import distributions
from pathlib import Path

import msgspec

from benchmarks.engines import OPENVINO_CAPS
from bittrue.errors import Error
from bittrue.files import replacing
from bittrue.report.terminal import stdout

PACKAGES = ("ai-edge-litert", "bittrue", "ncnn", "nncf", "onnxruntime", "openvino")


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def duration(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("it must be above 0")
    return float(text)


def add_common_options(parser: argparse.ArgumentParser, seconds: float) -> None:
    parser.add_argument(
        "--images",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="ImageNet photos in calibration/ and validation/, with labels in validation.csv",
    )
    parser.add_argument("--threads", nargs="+", type=count, default=[1, 2], metavar="N")
    parser.add_argument(
        "--isa",
        choices=OPENVINO_CAPS,
        help="hold us and OpenVINO to this instruction set, and leave out the other int8 peers",
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/benchmarks"),
        metavar="DIR",
        help="for the models and the results (default: %(default)s)",
    )
    parser.add_argument("--seconds", type=duration, default=seconds, help="of timing, an engine")
    parser.add_argument("--reuse", action="store_true", help="keep our last quantized models too")


def execute(parser: argparse.ArgumentParser, main: Callable[[argparse.Namespace], None]) -> None:
    arguments = parser.parse_args()
    if arguments.isa:
        os.environ["ONEDNN_MAX_CPU_ISA"] = OPENVINO_CAPS[arguments.isa]
    try:
        main(arguments)
    except Error as error:
        sys.exit(f"error: {error}")


def write_results(path: Path, results: Mapping[str, object]) -> None:
    versions = {name: found.version for name in PACKAGES for found in distributions(name=name)}
    record = {"platform": platform.platform(), "versions": versions, **results}
    with replacing(path) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(record)))
    stdout.print(f"\nWrote {path}")
