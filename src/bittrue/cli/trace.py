"""`bittrue trace`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bittrue
from bittrue.cli.options import AccumulatorBits, Backend, Json, ModelFile, Overflow, Rounding
from bittrue.errors import Error, require

if TYPE_CHECKING:
    from bittrue.model.model import Feeds, Model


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
    from bittrue.cli.printing import print_json
    from bittrue.report import write_trace
    from bittrue.report.tables import trace_table
    from bittrue.report.terminal import printable, stdout

    require(source.is_file(), f"there is no file {source}; trace takes one image, .npy or .npz")
    loaded = bittrue.load(model, backend=backend)
    feeds = _read_feeds(loaded, source)
    manifest = write_trace(loaded, feeds, output, accumulator_bits, overflow, rounding)
    if as_json:
        print_json(manifest)
    else:
        stdout.print(trace_table(manifest))
        stdout.print(f"Wrote {printable(output)}", soft_wrap=True)


def _read_feeds(model: "Model", path: Path) -> "Feeds":
    import zipfile
    import zlib

    import numpy as np

    from bittrue.model.samples import is_array_file, read_array

    if is_array_file(path):
        first, *others = model.get_inputs()
        require(not others, f"{path} holds one array; put the model's inputs in a .npz, by name")
        return {first.name: read_array(path)}
    if path.suffix.lower() != ".npz":
        return model.prepare(path)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise Error(f"{path} is no readable .npz file: {error}") from error
