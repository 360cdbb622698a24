"""`bittrue inspect`."""

from pathlib import Path
from typing import Annotated

import typer

import bittrue
from bittrue.cli.interrupts import at_once
from bittrue.cli.options import Against, Json, ModelFile, Threads
from bittrue.cli.paths import check_outputs


def command(
    model: ModelFile,
    images: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Images or .npy files to watch each layer on."),
    ] = None,
    against: Against = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one page with plots.")
    ] = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Show each layer's algorithm, scales, proven register widths and noise."""
    from bittrue.cli.printing import exit_if_skipped, print_json, print_written
    from bittrue.report.inspection import inspect, write_page
    from bittrue.report.inspection.text import paragraphs
    from bittrue.report.progress import progress_bar
    from bittrue.report.samples import find_inputs
    from bittrue.report.terminal import stdout

    if html:
        check_outputs([html], [model, *find_inputs([images] if images else [])], against)
    # Only the reference shows sums, and it spares compiling a model that is just described.
    loaded = bittrue.load(model, backend="reference", threads=threads)
    with at_once(), progress_bar() as progress:
        result = inspect(loaded, images, against, progress)
    if html:
        write_page(result, html, title=model.name)
    if as_json:
        print_json(result)
    else:
        for paragraph in paragraphs(result):
            stdout.print(paragraph)
        if html:
            print_written(html)
    exit_if_skipped(len(result.skipped), result.skipped.values())
