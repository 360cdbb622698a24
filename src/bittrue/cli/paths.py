"""Checks on a command's output paths, made before its long work starts."""

import os
from collections.abc import Iterable
from pathlib import Path

from bittrue.errors import Error, require


def check_outputs(
    outputs: Iterable[Path], inputs: Iterable[Path], new_folders: bool = False
) -> None:
    """Refuse to write a file where that would fail, or would destroy an input."""
    sources = {os.path.realpath(path) for path in inputs}
    for output in outputs:
        real = Path(os.path.realpath(output))
        require(str(real) not in sources, f"{output} is an input too; choose another output")
        try:
            is_free = real.is_file() or not real.exists()
        except OSError as error:
            raise Error(f"cannot write {output}: {error.strerror}") from error
        require(is_free, f"cannot write {output}: it is a folder or a device; name a file")
        folder = next(up for up in real.parents if up.exists() or not new_folders)
        require(folder.is_dir(), f"cannot write {output}: there is no folder {folder}")
        require(os.access(folder, os.W_OK), f"cannot write {output}: {folder} is read-only")
