"""The `bittrue` command.

Commands import the engine when they run, so that `--help` answers at once.
"""

import io
import sys
from collections.abc import Sequence

import typer

from bittrue.cli import bench, evaluate, export, inspect, quantize, run, trace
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


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 0, with 1 if images were skipped, or 2 on a user's error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Class names come in any script.
    try:
        app(arguments, prog_name="bittrue")
    except Error as error:
        from bittrue.cli.printing import print_problem

        print_problem("error", error)
        sys.exit(2)
