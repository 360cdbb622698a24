"""Writing files and folders so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bittrue.errors import Error, require

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    temporary = _beside(target)
    try:
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` if the block succeeds. Replaces no file."""
    try:
        target = Path(os.path.realpath(path))
        require(
            not target.exists() or (target.is_dir() and not any(target.iterdir())),
            f"{path} is already there and is no empty folder; remove it, or name another",
        )
        require(target != Path.cwd(), f"{path} is the current folder; name a folder inside it")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = _beside(target)
        temporary.mkdir()
        try:
            yield temporary
            if target.exists():
                target.rmdir()  # fails if files have arrived meanwhile
            temporary.rename(target)
        finally:
            shutil.rmtree(temporary, ignore_errors=True)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error


def _beside(target: Path) -> Path:
    return target.with_name(f".bittrue-{secrets.token_hex(8)}.partial")
