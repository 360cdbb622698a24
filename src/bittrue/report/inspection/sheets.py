"""An inspection as tables of text, which the terminal and the page share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bittrue.report.inspection.records import Inspection, Layer
from bittrue.report.inspection.widths import Register, Span
from bittrue.report.terminal import counted

Columns = Mapping[str, Callable[[Layer], str]]


@dataclass(frozen=True)
class Sheet:
    """Rows are by layer index. The first `names` columns are text, and the rest figures."""

    title: str
    note: str
    headers: list[str]
    rows: dict[int, list[str]]
    names: int


def file_sheets(inspection: Inspection) -> list[Sheet]:
    """Constants and widths. A sheet that no layer has a row in is left out."""
    layers = inspection.layers
    seen = f" Seen is the widest on {counted(inspection.samples, 'sample')}, and is no proof."
    seen = seen if inspection.samples else ""
    stages = dict.fromkeys(name for layer in layers if layer.taps for name in layer.registers)
    sheets = [
        _sheet(
            "Layers",
            "Scales are the output's. A range is over the channels; the JSON has each.",
            layers,
            {
                "Algorithm": lambda layer: layer.algorithm,
                "Scale": lambda layer: _extent(layer.outputs[0].scale, ".2g"),
                "Multiplier": lambda layer: _extent(layer.multiplier),
                "Shift": lambda layer: _extent(layer.shift),
            },
            names=2,
        ),
        _sheet(
            "Accumulator widths in bits",
            "Input and weight are the centred operands. Worst is L*A*B + |bias| + |K|*A; in a "
            "Winograd layer L is one tap's, and the gains and output transform multiply it. "
            "Tight is proven from the actual weights." + seen,
            [layer if "sums" in layer.registers else None for layer in layers],
            {
                "L": lambda layer: str(layer.worst_case.terms) if layer.worst_case else "",
                "Input": lambda layer: _bits(layer.inputs[0].centred),
                "Weight": lambda layer: _bits(layer.weights),
                "Worst": lambda layer: _bits(layer.registers["sums"].worst),
                "Tight": lambda layer: _bits(layer.registers["sums"].tight),
                "Seen (no proof)": lambda layer: _bits(layer.registers["sums"].seen),
            },
        ),
        _sheet(
            "Winograd stages in bits",
            "Each cell is worst/tight" + (f"/seen.{seen}" if seen else "."),
            [layer if layer.taps else None for layer in layers],
            {name.replace("_", " ").capitalize(): _stage(name) for name in stages},
        ),
        _sheet(
            "Float segments",
            "These run in ONNX Runtime, so the same-bits promise does not cover this model.",
            layers,
            {"Operators": lambda layer: ", ".join(layer.float_operators)},
            names=2,
        ),
    ]
    return [sheet for sheet in sheets if sheet.rows]


def measured_sheet(inspection: Inspection) -> Sheet:
    return _sheet(
        f"Measured on {counted(inspection.samples, 'sample')}",
        "Low and high are values lost at the codes' limits. A ReLU's zeros are no fault.",
        inspection.layers,
        {
            "Alone dB": lambda layer: _figure(layer.sqnr_alone, ".1f"),
            "Accum. dB": lambda layer: _figure(layer.sqnr_accumulated, ".1f"),
            "Low": lambda layer: share(layer.saturation.low) if layer.saturation else "",
            "High": lambda layer: share(layer.saturation.high) if layer.saturation else "",
            "ReLU 0": lambda layer: share(layer.saturation.relu_zeros) if layer.saturation else "",
            "ms": lambda layer: _figure(layer.seconds and layer.seconds * 1e3, ".3f"),
        },
    )


def share(value: float) -> str:
    """A percentage in which a rare event still differs from none."""
    if value < 1e-5:
        return "<0.001%" if value else "0"
    return f"{value:.3%}" if value < 0.01 else f"{value:.1%}"


def _sheet(
    title: str, note: str, layers: Sequence[Layer | None], columns: Columns, names: int = 1
) -> Sheet:
    """Rows and columns with nothing in them are left out."""
    present = {index: layer for index, layer in enumerate(layers) if layer}
    filled = {head: cell for head, cell in columns.items() if any(map(cell, present.values()))}
    rows = {
        index: [layer.name, *cells]
        for index, layer in present.items()
        if any(cells := [cell(layer) for cell in filled.values()])
    }
    return Sheet(title, note, ["Layer", *filled], rows, names)


def _stage(name: str) -> Callable[[Layer], str]:
    def cell(layer: Layer) -> str:
        register = layer.registers.get(name, Register())
        return "/".join(map(_bits, (register.worst, register.tight, register.seen))).rstrip("/")

    return cell


def _extent(values: Sequence[float], form: str = "d") -> str:
    ends = (min(values), max(values)) if values else ()
    return "..".join(dict.fromkeys(format(end, form) for end in ends))


def _bits(span: Span | None) -> str:
    return str(span.bits) if span else ""


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
