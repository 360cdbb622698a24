"""The arguments that several commands share, and the parsing of sizes and lists."""

import re
from pathlib import Path
from typing import Annotated

import typer

from bittrue.errors import Error

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file that `bittrue quantize` wrote.")
]
Backend = Annotated[str, typer.Option(metavar="NAME", help="cpu, cuda, or reference for NumPy.")]
Isa = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="amx, avx512vnni, avxvnni, avx2, neon or portable. Default: the best."
    ),
]
Threads = Annotated[
    int | None, typer.Option(metavar="N", help="Default: the CPUs that this process may use.")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Size = Annotated[
    str | None,
    typer.Option(metavar="HxW", help="Height and width, where the model leaves them free."),
]
Against = Annotated[
    Path | None, typer.Option(metavar="FLOAT.onnx", help="The float model to compare with.")
]
AccumulatorBits = Annotated[
    int | None,
    typer.Option(metavar="N", help="Sum in a register of N bits, beside the wide model."),
]
Overflow = Annotated[str, typer.Option(metavar="CHOICE", help="At N bits: wrap or saturate.")]
Rounding = Annotated[
    str, typer.Option(metavar="MODE", help="half_even, half_up, floor, toward_zero or double.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]


def parse_size(option: str, text: str | None) -> int | tuple[int, int] | None:
    """A side from "224", or height and width from "480x640"."""
    if text is None:
        return None
    if sides := re.fullmatch(r"([1-9]\d{0,8})(?:[x, ]([1-9]\d{0,8}))?", text.strip().lower()):
        return (int(sides[1]), int(sides[2])) if sides[2] else int(sides[1])
    raise Error(f"{option} takes a side (224) or HEIGHTxWIDTH (480x640), not {text!r}")


def parse_numbers(option: str, text: str | None) -> tuple[float, ...] | None:
    """The numbers in "0.5" or "0.485,0.456,0.406"."""
    if text is None:
        return None
    try:
        return tuple(map(float, text.strip("[]() ").replace(",", " ").split()))
    except ValueError as error:
        raise Error(f"{option} takes numbers such as 0.485,0.456,0.406, not {text!r}") from error
