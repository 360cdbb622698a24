"""What commands print: results on standard output, problems on standard error."""

import dataclasses
import json

import typer
from rich.text import Text

from bittrue.report.terminal import printable, stderr


def print_json(value: object) -> None:
    print(json.dumps(value, default=dataclasses.asdict), flush=True)


def print_problem(kind: str, message: object) -> None:
    lines = "\n  ".join(map(printable, str(message).split("\n")))
    stderr.print(Text.assemble((f"{kind}: ", "bold red"), lines))


def exit_if_skipped(count: int) -> None:
    if count:
        print_problem("skipped", f"{count} unreadable image{'s' if count > 1 else ''} in all")
        raise typer.Exit(1)
