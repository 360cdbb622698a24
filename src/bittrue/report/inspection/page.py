"""An inspection as one HTML page, with no script and nothing to fetch."""

import math

import jinja2

from bittrue.files import PathLike, replacing
from bittrue.report.inspection.records import Inspection
from bittrue.report.inspection.sheets import file_sheets, share
from bittrue.report.terminal import counted, printable


def write_page(inspection: Inspection, path: PathLike, title: str = "Model") -> None:
    """Write the page. `title` is its heading, such as the model file's name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "share": share, "log10": math.log10}
    page = environment.get_template("page.html").render(
        title=title, inspection=inspection, sheets=file_sheets(inspection)
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8")


def _shown(value: object) -> object:
    """Coordinates are short, and a name's control characters and stray bytes are spelled out."""
    if isinstance(value, float):
        return round(value, 2)
    return value if hasattr(value, "__html__") else printable(value)
