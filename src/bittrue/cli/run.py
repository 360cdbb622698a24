"""`bittrue run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import bittrue
from bittrue.cli.options import Backend, Cluster, Isa, Json, ModelFile, Threads
from bittrue.cli.paths import check_outputs
from bittrue.errors import Error


def command(
    model: ModelFile,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Images, .npy files or folders.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="Write the output tensors: stacked in a .npy or .npz, or one by one in a folder.",
        ),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many classes to show.")] = 5,
    backend: Backend = "cpu",
    isa: Isa = None,
    threads: Threads = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Print each input's top classes, or write the output tensors."""
    from bittrue.cli import results
    from bittrue.cli.printing import exit_if_skipped, print_problem, print_written
    from bittrue.report.progress import progress_bar
    from bittrue.report.running import run_files
    from bittrue.report.samples import find_inputs
    from bittrue.report.terminal import counted

    paths = find_inputs(inputs)
    loaded = bittrue.load(model, backend=backend, isa=isa, threads=threads)
    skipped: list[Path] = []

    def skip(path: Path, error: Error) -> None:
        skipped.append(path)
        print_problem("skipped", error)

    # Results that scroll by on the terminal would tear the bar, and show progress by themselves.
    scrolls = sys.stdout.isatty() and (as_json or output is None)
    with progress_bar(not scrolls) as progress:
        batches = run_files(loaded, paths, skip, progress, cluster)
        if output is None:
            results.print_classes(loaded, batches, top, as_json)
        else:
            targets = results.plan_files(loaded, paths, output)
            files = set(targets.values())
            check_outputs(files, [model, *paths], new_folders=output not in files)
            rows = results.write_tensors(loaded, batches, targets, as_json)
    if output is not None and rows and not as_json:
        print_written(f"the outputs for {counted(rows, 'sample')} to {output}")
    exit_if_skipped(len(skipped))
