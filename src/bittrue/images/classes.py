"""Class-name files: one name a line, numbered lines, CSV or JSON."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.images.table import WHOLE_NUMBER, all_columns, split_tables, value_column
from bittrue.images.text import read_text

_NUMBERED = re.compile(r'"?(\d+)"?\s*[\s,;:]\s*(\S.*)')
_TITLES = ("name", "label", "class", "category")


class _Config(msgspec.Struct):
    """A Hugging Face model's config.json."""

    id2label: dict[int, str]


def read_class_names(path: PathLike) -> tuple[str, ...]:
    """The names in a file, in the order of the model's outputs."""
    text = read_text(path)
    readers = {".json": _from_json, ".csv": _from_table, ".tsv": _from_table}
    names = readers.get(Path(path).suffix.lower(), _from_lines)(text, path)
    require(names, f"{path} holds no class names")
    return tuple(names)


def _from_json(text: str, path: PathLike) -> list[str]:
    try:
        content = msgspec.json.decode(text)
        if isinstance(content, list):
            return msgspec.convert(content, list[str])
        if not (isinstance(content, dict) and "id2label" in content):
            content = {"id2label": content}
        numbered = msgspec.convert(content, _Config, str_keys=True).id2label
    except msgspec.DecodeError as error:
        raise Error(
            f'{path} must hold a list of names, or an object such as {{"0": "cat"}}: {error}'
        ) from error
    return _in_order(list(numbered.items()), path)


def _from_table(text: str, path: PathLike) -> list[str]:
    for table, column in all_columns(split_tables(text, path)):
        numbered = [
            (int(number[1]), row)
            for row in table
            if (number := WHOLE_NUMBER.fullmatch(row.cell(column)))
        ]
        if _counts_from_zero(number for number, _ in numbered):
            names = value_column(table, [row for _, row in numbered], column, _TITLES, path)
            return _in_order([(number, row.cell(names)) for number, row in numbered], path)
    return _from_lines(text, path)


def _from_lines(text: str, path: PathLike) -> list[str]:
    lines = [line.strip() for line in text.strip().splitlines()]
    filled = [line for line in lines if line]
    matches = [_NUMBERED.fullmatch(line) for line in filled]
    numbered = [(int(match[1]), _unquoted(match[2])) for match in matches if match]
    # Only the first line, a header, may lack a number.
    if all(matches[1:]) and _counts_from_zero(number for number, _ in numbered):
        return _in_order(numbered, path)
    if len(filled) < len(lines):
        raise Error(
            f"{path} has an empty line after {lines[lines.index('') - 1]!r}; "
            "remove it, or give that class a name"
        )
    return [_unquoted(line) for line in lines]


def _counts_from_zero(numbers: Iterable[int]) -> bool:
    """Tells a numbered list from names that start with a number, such as "2 euro"."""
    return {0, 1} <= set(numbers)


def _unquoted(name: str) -> str:
    """A spreadsheet puts quotes around a name that holds a comma."""
    is_quoted = re.fullmatch(r'"([^"]|"")+"', name)
    return next(csv.reader([name]))[0] if is_quoted else name


def _in_order(numbered: list[tuple[int, str]], path: PathLike) -> list[str]:
    names = dict(numbered)
    for number in range(len(numbered)):
        require(names.get(number), f"{path} names no class {number}; number them from 0, each once")
    return [names[number] for number in range(len(numbered))]
