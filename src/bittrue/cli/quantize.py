"""`bittrue quantize`."""

import dataclasses
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bittrue
from bittrue.cli.interrupts import at_once
from bittrue.cli.options import Json, parse_numbers, parse_size
from bittrue.cli.paths import check_outputs
from bittrue.errors import require

if TYPE_CHECKING:
    from bittrue.arith import SoftmaxCircuit
    from bittrue.images import Preprocess


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="The float model.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The .safetensors file to write.")
    ],
    calibration: Annotated[
        Path | None,
        typer.Argument(
            metavar="CALIBRATION",
            help="A folder of about 100 images or .npy files. A QDQ model needs none.",
        ),
    ] = None,
    preprocess: Annotated[
        str | None, _option("PRESET", "imagenet. The next seven options change it, or replace it.")
    ] = None,
    resize: Annotated[str | None, _option("SIZE", "The shorter side, or HEIGHTxWIDTH.")] = None,
    crop: Annotated[str | None, _option("SIZE", "The centre to keep after resizing.")] = None,
    mean: Annotated[str | None, _option("R,G,B", "For pixels in 0..1. Default: 0.")] = None,
    std: Annotated[str | None, _option("R,G,B", "For pixels in 0..1. Default: 1.")] = None,
    interpolation: Annotated[
        str | None, _option("NAME", "bilinear (the default), bicubic, lanczos or nearest.")
    ] = None,
    fit: Annotated[str | None, _option("NAME", "crop (the default), stretch or letterbox.")] = None,
    color: Annotated[str | None, _option("NAME", "rgb (the default), bgr or gray.")] = None,
    classes: Annotated[Path | None, _option("FILE", "Class names: one a line, or JSON.")] = None,
    winograd: Annotated[str, _option("CHOICE", "auto, off, or a tile: F2, F4, F4i.")] = "auto",
    winograd_scales: Annotated[str, _option("CHOICE", "tap or tensor.")] = "tap",
    winograd_calibration: Annotated[
        str, _option("CHOICE", "auto, max, percentile or mse.")
    ] = "auto",
    weight_rounding: Annotated[str, _option("CHOICE", "feedback or nearest.")] = "feedback",
    scales: Annotated[str, _option("CHOICE", "auto, or tensor for one scale a tensor.")] = "auto",
    keep: Annotated[
        list[str] | None,
        _option("PATTERN=CHOICE", "Keep matching nodes int16, float or direct. Can be repeated."),
    ] = None,
    softmax: Annotated[str, _option("CHOICE", "chords, quadratic or linear.")] = "chords",
    softmax_form: Annotated[str, _option("CHOICE", "shifted or ieee754.")] = "shifted",
    softmax_bits: Annotated[int, _option("N", "The width of the softmax's register.")] = 16,
    softmax_range: Annotated[
        str | None,
        _option("MIN,MAX", "The logits' expected range, which sets that register's step."),
    ] = None,
    accumulator_bits: Annotated[
        int | None, _option("N", "Make every sum fit N bits, and report the cost.")
    ] = None,
    target: Annotated[
        str, _option("NAME", "What auto optimizes for: host, cuda, an ISA or an export target.")
    ] = "host",
    integer_only: Annotated[
        bool, typer.Option("--integer-only", help="Refuse a model that needs a float operator.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Turn a float ONNX model into an 8-bit integer one."""
    from bittrue.cli.printing import print_json, print_problem, print_written
    from bittrue.report.progress import progress_bar
    from bittrue.report.samples import find_inputs
    from bittrue.report.tables import summary_table
    from bittrue.report.terminal import stdout

    inputs = find_inputs([path for path in (calibration, classes) if path])
    check_outputs([output], inputs, model)
    steps = _preprocess(
        preprocess,
        resize=parse_size("--resize", resize),
        crop=parse_size("--crop", crop),
        mean=parse_numbers("--mean", mean),
        std=parse_numbers("--std", std),
        interpolation=interpolation,
        fit=fit,
        color=color,
    )
    with at_once(), progress_bar() as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "with the options")  # told below, with the exit code
        quantized = bittrue.quantize(
            model,
            calibration,
            preprocess=steps,
            classes=classes,
            winograd=winograd,
            winograd_scales=winograd_scales,
            weight_rounding=weight_rounding,
            scales=scales,
            keep=dict(map(_parse_keep, keep or ())),
            softmax=_circuit(softmax, softmax_form, softmax_bits, softmax_range),
            winograd_calibration=winograd_calibration,
            accumulator_bits=accumulator_bits,
            target=target,
            integer_only=integer_only,
            progress=progress,
        )
    quantized.save(output)
    if as_json:
        summary = dataclasses.asdict(quantized.summary)
        print_json({"output": str(output), "integer_only": quantized.integer_only, **summary})
    else:
        stdout.print(summary_table(quantized.summary))
        print_written(output)
    if quantized.summary.ruin:
        print_problem("warning", f"with these options, {quantized.summary.ruin}")
        raise typer.Exit(1)


def _preprocess(preset: str | None, **options: Any) -> "Preprocess | None":
    from bittrue.images import Preprocess, as_preprocess

    given = {name: value for name, value in options.items() if value is not None}
    if preset is not None:
        return dataclasses.replace(as_preprocess(preset), **given)
    return Preprocess(**given) if given else None


def _parse_keep(rule: str) -> tuple[str, str]:
    pattern, _, choice = rule.rpartition("=")
    require(pattern, f"--keep takes PATTERN=CHOICE, such as '/head/*=int16', not {rule!r}")
    return pattern, choice


def _circuit(method: Any, form: Any, bits: int, expected: str | None) -> "SoftmaxCircuit":
    from bittrue.arith import SoftmaxCircuit

    ends = parse_numbers("--softmax-range", expected)
    require(ends is None or len(ends) == 2, f"--softmax-range takes MIN,MAX, not {expected!r}")
    return SoftmaxCircuit.design(method, form, bits, (ends[0], ends[1]) if ends else None)
