"""The `bittrue` command.

Commands import the engine when they run, so that `--help` answers at once.
"""

import io
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from bittrue.cli import bench, evaluate, export, inspect, quantize, run, trace
from bittrue.cli.interrupts import with_deadline
from bittrue.errors import Error

app = typer.Typer(
    help="Quantize a CNN to 8-bit integers and run it fast, with the same bits everywhere.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("quantize")(quantize.command)
app.command("run")(run.command)
app.command("eval")(evaluate.command)
app.command("bench")(bench.command)
app.command("trace")(trace.command)
app.command("inspect")(inspect.command)
app.command("export")(export.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("bittrue", version("bittrue"))
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # it would refuse a phone's 200 megapixels; we have our own limit


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 0, with 1 if images were skipped, or 2 on a user's error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Class names come in any script.
    try:
        with with_deadline():
            app(arguments, prog_name="bittrue")
    except Error as error:
        _fail(error)
    except OSError as error:  # as when standard output is on a full disk
        _fail(error if error.filename else error.strerror or error)
    except MemoryError:
        _fail("out of memory; allow the process more, or use a smaller batch or image size")


def _fail(message: object) -> NoReturn:
    from bittrue.cli.printing import print_problem

    print_problem("error", message)
    sys.exit(2)
