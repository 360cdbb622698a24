"""Which class each image belongs to, from a label file or from class folders."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.images.label_file import Label, read_label_file
from bittrue.images.table import WHOLE_NUMBER

# A set, because names repeat: ImageNet has two classes called "crane", and either is right.
Labels = dict[Path, frozenset[int]]

_WORDNET_ID = re.compile(r"^(n\d{8}) ")


def labels_from_file(
    path: PathLike, folder: Path, images: Sequence[Path], count: int, names: Sequence[str] | None
) -> Labels:
    """The classes that a file gives, by index or by name, out of the model's `count`."""
    return _resolve(read_label_file(path, folder, images), count, names)


def labels_from_folders(
    folder: Path, images: Sequence[Path], count: int, names: Sequence[str] | None
) -> Labels:
    """The classes that the first level of subfolders gives.

    Their names are class names or indices. Failing that, one folder for each class stands for
    the classes in sorted order, as in torchvision's ImageFolder.
    """
    paths = {image: image.relative_to(folder).parts for image in images}
    labels = {
        image: Label(parts[0], f"the folder {folder / parts[0]}")
        for image, parts in paths.items()
        if len(parts) > 1
    }
    require(labels, f"{folder} has no class folders")
    ordered = sorted({label.text for label in labels.values()})
    by_name = _classes_by_name(names or ())
    if len(ordered) == count and not any(
        WHOLE_NUMBER.fullmatch(text) or _plain(text) in by_name for text in ordered
    ):
        positions = {text: frozenset([index]) for index, text in enumerate(ordered)}
        return {image: positions[label.text] for image, label in labels.items()}
    return _resolve(labels, count, names)


def _resolve(labels: Mapping[Path, Label], count: int, names: Sequence[str] | None) -> Labels:
    by_name = _classes_by_name(names or ())
    # Names win only as a whole: a class called "2" must not capture one index among many.
    all_names = all(_plain(label.text) in by_name for label in labels.values())

    def classes(label: Label) -> frozenset[int]:
        if not all_names and (number := WHOLE_NUMBER.fullmatch(label.text)):
            index = int(number[1])
            require(
                0 <= index < count,
                f"{label.place}: there is no class {index}; the model's are 0 to {count - 1}",
            )
            return frozenset([index])
        if _plain(label.text) in by_name:
            return frozenset(by_name[_plain(label.text)])
        remedy = "nor one of the model's class names" if names else "and the model stores no names"
        raise Error(f"{label.place}: {label.text!r} is not a class index, {remedy}")

    return {image: classes(label) for image, label in labels.items()}


def _classes_by_name(names: Sequence[str]) -> dict[str, set[int]]:
    """A class called "n01440764 tench, Tinca tinca" also answers to its id and to each name."""
    whole: dict[str, set[int]] = defaultdict(set)
    parts: dict[str, set[int]] = defaultdict(set)
    for index, name in enumerate(names):
        whole[_plain(name)].add(index)
        words = _WORDNET_ID.sub("", name)
        for part in (*_WORDNET_ID.findall(name), words, *words.split(",")):
            parts[_plain(part)].add(index)
    return {**parts, **whole}


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())
