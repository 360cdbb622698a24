"""`bittrue bench`."""

from typing import Annotated

import typer

import bittrue
from bittrue.cli.interrupts import at_once
from bittrue.cli.options import Against, Backend, Isa, Json, ModelFile, Size, Threads, parse_size


def command(
    model: ModelFile,
    batch: Annotated[int, typer.Option(metavar="N", help="Samples in each call.")] = 1,
    against: Against = None,
    size: Size = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="How long each model runs.")] = 2.0,
    layers: Annotated[
        bool, typer.Option("--layers", help="Time each layer, beside its floors on this machine.")
    ] = False,
    backend: Backend = "cpu",
    isa: Isa = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Time a model, alone or beside its float original."""
    from bittrue.cli.printing import print_json
    from bittrue.report import benchmark
    from bittrue.report.progress import progress_bar
    from bittrue.report.tables import benchmark_table, layer_table
    from bittrue.report.terminal import stdout

    sides = parse_size("--size", size)
    loaded = bittrue.load(model, backend=backend, isa=isa, threads=threads)
    with at_once(), progress_bar() as progress:
        result = benchmark(loaded, batch, against, sides, seconds, progress, layers)
    if as_json:
        print_json(result)
    else:
        if result.layers:
            stdout.print(layer_table(result.layers), "")
        stdout.print(benchmark_table(result))
