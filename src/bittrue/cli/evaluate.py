"""`bittrue eval`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

import bittrue
from bittrue.cli.interrupts import at_once
from bittrue.cli.options import (
    AccumulatorBits,
    Against,
    Backend,
    Cluster,
    Isa,
    Json,
    ModelFile,
    Overflow,
    Rounding,
    Threads,
)


def command(
    model: ModelFile,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder of images.")],
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="CSV or `name label` lines. Default: class folders."),
    ] = None,
    against: Against = None,
    accumulator_bits: AccumulatorBits = None,
    overflow: Overflow = "wrap",
    rounding: Rounding = "half_even",
    backend: Backend = "cpu",
    isa: Isa = None,
    threads: Threads = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Measure top-1, top-5, agreement with float and SQNR."""
    from bittrue.cli.printing import exit_if_skipped, print_json
    from bittrue.report import evaluate
    from bittrue.report.progress import progress_bar
    from bittrue.report.tables import evaluation_table, overflow_table
    from bittrue.report.terminal import stdout

    loaded = bittrue.load(model, backend=backend, isa=isa, threads=threads)
    with nullcontext() if cluster else at_once(), progress_bar() as progress:
        result = evaluate(
            loaded,
            folder,
            labels=labels,
            against=against,
            progress=progress,
            accumulator_bits=accumulator_bits,
            overflow=overflow,
            rounding=rounding,
            cluster=cluster,
        )
    if as_json:
        print_json(result)
    else:
        stdout.print(evaluation_table(result))
        if result.simulation and result.simulation.first_overflow is not None:
            stdout.print(overflow_table(result.simulation))
    exit_if_skipped(len(result.skipped), result.skipped.values())
