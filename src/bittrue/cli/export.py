"""`bittrue export`."""

from pathlib import Path
from typing import Annotated

import typer

import bittrue
from bittrue.cli.options import Json, ModelFile, Size, parse_size
from bittrue.cli.paths import check_outputs

_TARGETS = (
    "x86_64-avx2, x86_64-avx512vnni, aarch64-neon, aarch64-dotprod, arm64-macos, cortex-m4 "
    "or riscv32."
)


def command(
    model: ModelFile,
    target: Annotated[str, typer.Option(metavar="NAME", help=_TARGETS)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For NAME.o and NAME.h.")
    ],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="Of the files, function and macros.")
    ] = "model",
    size: Size = None,
    as_json: Json = False,
) -> None:
    """Write an object file and a C header that need no Python."""
    from bittrue.cli.printing import print_json
    from bittrue.report.exporting import export, export_paths
    from bittrue.report.tables import export_table
    from bittrue.report.terminal import stdout

    sides = parse_size("--size", size)
    check_outputs(export_paths(output, name), [model], new_folders=True)
    result = export(bittrue.load(model, backend="reference"), target, output, name, sides)
    if as_json:
        print_json(result)
    else:
        stdout.print(export_table(result))
