"""Checks on a command's output paths, made before its long work starts."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from bittrue.errors import require
from bittrue.files import require_replaceable, writing


def check_outputs(
    outputs: Iterable[Path],
    inputs: Iterable[Path],
    onnx_file: Path | None = None,
    new_folders: bool = False,
) -> None:
    """Refuse to write a file where that would fail, or would destroy an input."""
    present: dict[tuple[int, int], Path] = {}
    for output in outputs:
        with writing(output):
            real = Path(os.path.realpath(output))
            require_replaceable(output)
            present |= dict.fromkeys(_identities([real]), output)
            folder = next(up for up in real.parents if up.exists() or not new_folders)
        require(folder.is_dir(), f"cannot write {output}: there is no folder {folder}")
        require(os.access(folder, os.W_OK), f"cannot write {output}: {folder} is read-only")
    if present:
        for identity in _identities([*inputs, *_with_external_data(onnx_file)]):
            clash = present.get(identity)
            require(clash is None, f"{clash} is an input too; choose another output")


def _identities(paths: Iterable[Path]) -> Iterator[tuple[int, int]]:
    """Of the files that exist. Links, mounts and letter case give one file many names."""
    for path in paths:
        if path.exists():
            status = path.stat()
            yield status.st_dev, status.st_ino


def _with_external_data(onnx_file: Path | None) -> list[Path]:
    if onnx_file is None:
        return []
    from bittrue.importer.protobuf import external_files_of

    return [onnx_file, *external_files_of(onnx_file)]
