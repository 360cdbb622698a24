"""Label files: CSV with any usual separator, or lines of `name label`.

A file is read in the way that names the most images of the folder, so headers, titles, comments
and the order of the columns need no rules of their own.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.images.table import Row, Table, all_columns, split_tables, value_column
from bittrue.images.text import read_text

_TITLES = ("label", "labels", "class", "target", "category")

_Entry = tuple[Path, tuple[str, ...]]  # an image, and the parts of one of its names


class Label(NamedTuple):
    """A label as it was written, and the place where, for messages."""

    text: str
    place: str


class _Match(NamedTuple):
    image: Path
    closeness: int


class _Finder:
    """Finds images by name: with or without folders in front, and with or without the suffix."""

    def __init__(self, folder: Path, images: Sequence[Path]) -> None:
        self._root = _parts(str(folder.absolute()))
        self._by_name: dict[str, list[_Entry]] = defaultdict(list)
        # Class folders often number their files alike, so one name can stand for thousands.
        self._by_tail: dict[tuple[str, ...], list[_Entry]] = defaultdict(list)
        for image in images:
            inside = image.relative_to(folder)
            for name in (inside, inside.with_suffix("")):
                parts = _parts(str(name))
                self._by_name[parts[-1]].append((image, parts))
                self._by_tail[parts[-2:]].append((image, parts))
        self.find = cache(self._find)

    def _candidates(self, parts: tuple[str, ...]) -> list[_Entry]:
        if len(parts) > 1:
            return self._by_tail[parts[-2:]] + self._by_tail[parts[-1:]]
        return self._by_name[parts[0]] if parts else []

    def _find(self, name: str) -> list[_Match]:
        """The images that fit this name best."""
        parts = _parts(name)
        matches = []
        for image, inside in self._candidates(parts):
            pairs = zip(reversed(parts), reversed(self._root + inside), strict=False)
            shared = [*(given == actual for given, actual in pairs), False].index(False)
            if shared >= min(len(parts), len(inside)):
                # "7.jpg" names an image more surely than "7", which could be a label.
                matches.append(_Match(image, 2 * shared + ("." in parts[-1])))
        file_name = PureWindowsPath(name).name
        exact = [match for match in matches if match.image.name == file_name]
        closest = max((match.closeness for match in matches), default=0)
        return [match for match in exact or matches if match.closeness == closest]


def _parts(name: str) -> tuple[str, ...]:
    # Windows writes backslashes and ignores case, and macOS stores accents apart from letters.
    return PureWindowsPath(unicodedata.normalize("NFC", name).casefold()).parts


def read_label_file(path: PathLike, folder: Path, images: Sequence[Path]) -> dict[Path, Label]:
    """The label of each image that the file names. Lines about other images are passed over."""
    text = read_text(path)
    finder = _Finder(folder, images)
    tables = [*split_tables(text, path), list(_split_at_spaces(text, finder))]
    rows, column = max(all_columns(tables), key=lambda pair: _fit(finder, *pair), default=([], 0))
    named = [(row, found) for row in rows if (found := finder.find(row.cell(column)))]
    require(
        named,
        f"{path} labels no image in {folder}; "
        f"it needs lines such as '{images[0].relative_to(folder)},3'",
    )
    label_column = value_column(rows, [row for row, _ in named], column, _TITLES, path)

    labels: dict[Path, Label] = {}
    closeness: dict[Path, int] = {}
    for row, (match, *others) in sorted(named, key=lambda pair: -pair[1][0].closeness):
        label = Label(row.cell(label_column), f"{path}, line {row.line}")
        if others:
            raise Error(
                f"{label.place}: {row.cell(column)!r} could be {match.image} or "
                f"{others[0].image}; give its whole path within the folder"
            )
        if label.text and closeness.setdefault(match.image, match.closeness) == match.closeness:
            earlier = labels.setdefault(match.image, label)
            require(
                earlier.text == label.text,
                f"{match.image} has two labels: "
                f"{earlier.text!r} ({earlier.place}) and {label.text!r} ({label.place})",
            )
    return labels


def _split_at_spaces(text: str, finder: _Finder) -> Iterator[Row]:
    """Names and labels can both hold spaces, so cut at the gap that leaves an image's name."""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        for gap in re.finditer(r"\s+", line):
            cells = [line[: gap.start()].strip('"'), line[gap.end() :].strip('"')]
            if any(map(finder.find, cells)):
                yield Row(number, cells)


def _fit(finder: _Finder, rows: Table, column: int) -> int:
    """How well a column serves as the images' names."""
    names = {row.cell(column) for row in rows}
    return sum(match.closeness for name in names for match in finder.find(name)[:1])
