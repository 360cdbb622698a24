"""CSV as people and spreadsheets save it: any usual separator, with or without a header."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bittrue.errors import Error, require
from bittrue.files import PathLike

# Spreadsheets and pandas also write 3 as "3.0" or "3,00".
WHOLE_NUMBER = re.compile(r"([+-]?\d{1,9})(?:[.,]0{1,2})?")

# The comma comes last, since files with another separator may have it in their numbers.
_SEPARATORS = ";\t|,"


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


Table = list[Row]


def split_tables(text: str, path: PathLike) -> list[Table]:
    """The text as split by each separator. The caller knows which reading makes sense."""
    try:
        return [list(_split(text, separator)) for separator in _SEPARATORS]
    except csv.Error as error:
        raise Error(f"cannot read {path} as CSV: {error}") from error


def _split(text: str, separator: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        # Line by line, so that a stray quote cannot swallow the rest of the file.
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if len(cells) > 1:
            yield Row(number, [cell.strip() for cell in cells])


def all_columns(tables: Sequence[Table]) -> Iterator[tuple[Table, int]]:
    for table in tables:
        for column in range(max((len(row.cells) for row in table), default=0)):
            yield table, column


def value_column(table: Table, data: Table, key: int, titles: Sequence[str], path: PathLike) -> int:
    """The only filled column beside `key`, or else the one that has the first of these titles."""
    filled = {column for row in data for column, cell in enumerate(row.cells) if cell}
    columns = sorted(filled - {key})
    require(columns, f"{path} holds no {titles[0]}s")
    if len(columns) == 1:
        return columns[0]
    headers = [row for row in table if row.line < data[0].line]
    for title in titles:
        for row in headers:
            for column in columns:
                if title in re.split(r"[\W_]", row.cell(column).lower()):
                    return column
    raise Error(
        f"{path} has {len(columns)} columns that could hold the {titles[0]}s; "
        f"add a header line that calls one of them {titles[0]!r}"
    )
