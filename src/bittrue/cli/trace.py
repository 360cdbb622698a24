"""`bittrue trace`."""

from pathlib import Path
from typing import Annotated

import typer

import bittrue
from bittrue.cli.options import AccumulatorBits, Backend, Json, ModelFile, Overflow, Rounding
from bittrue.errors import require


def command(
    model: ModelFile,
    source: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="An image, a .npy file, or a .npz with named inputs."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="A new or empty folder.")
    ],
    accumulator_bits: AccumulatorBits = None,
    overflow: Overflow = "wrap",
    rounding: Rounding = "half_even",
    backend: Backend = "cpu",
    as_json: Json = False,
) -> None:
    """Write every layer's integers as .npy and as hex for $readmemh."""
    from bittrue.cli.printing import print_json, print_written
    from bittrue.report import write_trace
    from bittrue.report.samples import read_feeds
    from bittrue.report.tables import trace_table
    from bittrue.report.terminal import stdout

    require(source.is_file(), f"there is no file {source}; trace takes one image, .npy or .npz")
    loaded = bittrue.load(model, backend=backend)
    feeds = read_feeds(loaded, source)
    manifest = write_trace(loaded, feeds, output, accumulator_bits, overflow, rounding)
    if as_json:
        print_json(manifest)
    else:
        stdout.print(trace_table(manifest))
        print_written(output)
