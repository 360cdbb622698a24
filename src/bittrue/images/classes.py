"""Class-name files: one name a line, numbered lines, or JSON."""

import csv
import re
from pathlib import Path

import msgspec

from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.images.text import read_text

_NUMBERED = re.compile(r'"?(\d+)"?\s*[\s,;:]\s*(\S.*)')


class _Config(msgspec.Struct):
    """A Hugging Face model's config.json."""

    id2label: dict[int, str]


def read_class_names(path: PathLike) -> tuple[str, ...]:
    """The names in a file, in the order of the model's outputs."""
    text = read_text(path)
    is_json = Path(path).suffix.lower() == ".json"
    names = _from_json(text, path) if is_json else _from_lines(text, path)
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


def _from_lines(text: str, path: PathLike) -> list[str]:
    lines = [line.strip() for line in text.strip().splitlines()]
    filled = [line for line in lines if line]
    # Only the first line, a header, may lack a number. Names such as "2 euro" do not count from 0.
    matches = [_NUMBERED.fullmatch(line) for line in filled]
    numbered = [(int(match[1]), _unquoted(match[2])) for match in matches if match]
    if all(matches[1:]) and {0, 1} <= {number for number, _ in numbered}:
        return _in_order(numbered, path)
    if len(filled) < len(lines):
        raise Error(
            f"{path} has an empty line after {lines[lines.index('') - 1]!r}; "
            "remove it, or give that class a name"
        )
    return [_unquoted(line) for line in lines]


def _unquoted(name: str) -> str:
    """A spreadsheet puts quotes around a name that holds a comma."""
    is_quoted = re.fullmatch(r'"([^"]|"")+"', name)
    return next(csv.reader([name]))[0] if is_quoted else name


def _in_order(numbered: list[tuple[int, str]], path: PathLike) -> list[str]:
    names = dict(numbered)
    for number in range(len(numbered)):
        require(number in names, f"{path} has no class {number}; number them from 0, each once")
    return [names[number] for number in range(len(numbered))]
