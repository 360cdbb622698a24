"""Quantize graphs that others wrote, with default options, and measure each against float."""

import argparse
import sys
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path

from rich.table import Table

from benchmarks.zoo import ocr
from benchmarks.zoo.catalog import GROUPS, OCR, weights_of
from benchmarks.zoo.measure import Result
from benchmarks.zoo.photographic import measure_on_photos
from bittrue.errors import Error, require
from bittrue.report.tables import table
from bittrue.report.terminal import stdout


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.zoo", description=__doc__)
    parser.add_argument(
        "groups",
        nargs="*",
        metavar="GROUP",
        help=f"{', '.join(GROUPS)}, or the name of one model (default: all)",
    )
    parser.add_argument(
        "--images",
        type=Path,
        metavar="FOLDER",
        help="photos in calibration/ and validation/, for every group but ocr",
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/zoo"),
        metavar="DIR",
        help="for NAME.onnx, which is made once, and NAME.safetensors (default: %(default)s)",
    )
    return parser.parse_args()


def chosen_models(groups: list[str]) -> list[str]:
    known = [name for group in GROUPS.values() for name in group]
    names = [name for group in groups or GROUPS for name in GROUPS.get(group, [group])]
    for name in names:
        require(name in known, f"{name!r} is none of {', '.join([*GROUPS, *known])}")
    return list(dict.fromkeys(names))


def result_row(name: str, result: Result) -> list[str]:
    floats = ", ".join(f"{count} {kind}" for kind, count in sorted(result.float_operators.items()))
    return [
        *(name, weights_of(name), floats or "none"),
        ", ".join(f"{decibels:.1f}" for decibels in result.sqnr),
        f"{result.own_sqnr:.1f}",
        "yes" if result.same_bytes else "NO",
    ]


def reading_table(readings: Mapping[str, ocr.Reading]) -> Table:
    rows = [(task, *map(str, astuple(reading))) for task, reading in readings.items()]
    headers = ["", "Lines", "Same as float", "Right", "Right in float"]
    return table(headers, rows, "RapidOCR with our models")


def main() -> int:
    """1 if a model was refused or the back ends differ."""
    arguments = parse_arguments()
    names, images, work = chosen_models(arguments.groups), arguments.images, arguments.work
    require(images is not None or set(names) <= set(OCR), "these models need --images")
    work.mkdir(parents=True, exist_ok=True)

    results: dict[str, Result] = {}
    for name in names:
        try:
            results[name] = (
                ocr.measure_stage(name, work)
                if name in OCR
                else measure_on_photos(name, images, work)
            )
            print(*result_row(name, results[name]), sep=" | ", file=sys.stderr)
        except Error as error:
            print(f"{name} | error: {error}", file=sys.stderr)

    headers = ["", "Weights", "Float operators", "dB", "Own dB", "Same bytes"]
    rows = [result_row(n, results[n]) if n in results else [n, "", "FAILED"] for n in names]
    stdout.print(table(headers, rows, names=3))
    if results.keys() >= set(OCR):
        stdout.print("", reading_table(ocr.compare_readings(work)))
    return int(not all(name in results and results[name].same_bytes for name in names))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Error as error:
        sys.exit(f"error: {error}")
