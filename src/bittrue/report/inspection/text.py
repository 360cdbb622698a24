"""An inspection for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from bittrue.report.inspection.records import Inspection
from bittrue.report.inspection.sheets import file_sheets, measured_sheet
from bittrue.report.tables import table
from bittrue.report.terminal import printable


def paragraphs(inspection: Inspection) -> Iterator[RenderableType]:
    measured = [measured_sheet(inspection)] if inspection.samples else []
    for sheet in file_sheets(inspection) + measured:
        drawn = table(sheet.headers, sheet.rows.values(), sheet.title, sheet.names)
        drawn.collapse_padding = True
        for column in drawn.columns[sheet.names :]:
            column.no_wrap = True  # so that long names fold, and figures stay whole
        for index, row in zip(sheet.rows, drawn.rows, strict=True):
            row.style = "bold red" if index == inspection.worst_layer else None
        yield drawn
        yield Text(f"{sheet.note}\n", style="dim")
    if inspection.worst_layer is not None:
        worst = inspection.layers[inspection.worst_layer]
        yield Text(f"Worst layer: {printable(worst.name)}, {worst.sqnr_alone:.1f} dB alone", "bold")
