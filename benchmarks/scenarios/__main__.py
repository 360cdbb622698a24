"""Measure one scenario, print its table and write it as JSON."""

import argparse
from pathlib import Path

from benchmarks.command import add_common_options, count, execute, write_results
from benchmarks.scenarios import (
    cluster,
    exported,
    folder,
    loading,
    memory,
    ocr,
    overhead,
    pairs,
    quantizing,
    strided,
    unseen,
)
from benchmarks.suite import SUITE
from benchmarks.workspace import Workspace
from bittrue.report.tables import table
from bittrue.report.terminal import stdout

SCENARIOS = {
    "unseen": unseen,
    "overhead": overhead,
    "strided": strided,
    "pairs": pairs,
    "quantize": quantizing,
    "load": loading,
    "memory": memory,
    "folder": folder,
    "ocr": ocr,
    "exported": exported,
    "cluster": cluster,
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.scenarios", description=__doc__)
    parser.set_defaults(calibration=None)
    commands = parser.add_subparsers(dest="scenario", required=True)
    parsers = {name: commands.add_parser(name, help=s.__doc__) for name, s in SCENARIOS.items()}
    for each in parsers.values():
        add_common_options(each, seconds=0.5)
    for name in SCENARIOS.keys() - {"unseen", "strided", "ocr"}:
        parsers[name].add_argument("--models", nargs="+", choices=SUITE, default=["resnet50"])
    add = parsers["unseen"].add_argument
    add("files", nargs="+", type=Path, metavar="ONNX", help="float models of one RGB image")
    add("--sides", nargs="+", type=count, default=[224], metavar="N", help="of square inputs")
    add("--calibration", type=count, default=32, metavar="N", help="photos (default: 32)")
    add = parsers["ocr"].add_argument
    add("--zoo", type=Path, default=Path("build/zoo"), metavar="DIR", help="the zoo's --work")
    add("--lines", type=count, default=200, metavar="N")
    add("--pages", type=count, default=50, metavar="N")
    return parser


def main(arguments: argparse.Namespace) -> None:
    workspace = Workspace(arguments.work, arguments.images, arguments.isa, arguments.calibration)
    scenario = SCENARIOS[arguments.scenario]
    rows = list(scenario.measure(workspace, arguments))
    headers = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[_text(row.get(name, "")) for name in headers] for row in rows]
    stdout.print(table(headers, cells, scenario.__doc__))
    write_results(arguments.work / f"{arguments.scenario}.json", {"rows": rows})


def _text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    execute(make_parser(), main)
