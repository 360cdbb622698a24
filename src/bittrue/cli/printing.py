"""What commands print: results on standard output, problems on standard error."""

import dataclasses
import json
from collections.abc import Iterable

import typer
from rich.text import Text

from bittrue.report.terminal import counted, printable, stderr, stdout


def print_json(value: object) -> None:
    print(json.dumps(value, default=dataclasses.asdict), flush=True)


def print_problem(kind: str, message: object) -> None:
    lines = "\n  ".join(map(printable, str(message).split("\n")))
    stderr.print(Text.assemble((f"{kind}: ", "bold red"), lines))


def print_written(what: object) -> None:
    stdout.print(f"Wrote {printable(what)}", soft_wrap=True)


def exit_if_skipped(count: int, untold: Iterable[str] = ()) -> None:
    """`untold` has the reasons that were not printed as they came."""
    for reason in untold:
        print_problem("skipped", reason)
    if count:
        print_problem("skipped", f"{counted(count, 'unreadable image')} in all")
        raise typer.Exit(1)
