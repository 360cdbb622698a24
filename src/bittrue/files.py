"""Writing files and folders so that a failure leaves the old one whole."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bittrue.errors import Error, require

PathLike = str | os.PathLike[str]

# How the files start that people often bring in place of a model.
LFS_POINTER, ZIP = b"version https://git-lfs", b"PK\x03\x04"

_partials: set[Path] = set()


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn the system's refusals into errors that name the output."""
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error


def require_replaceable(path: PathLike) -> None:
    require(
        Path(path).is_file() or not Path(path).exists(),
        f"cannot write {path}: it is a folder or a device; name a file",
    )


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    target = Path(os.path.realpath(path))
    with writing(path):
        require_replaceable(path)
        with _partial(target) as temporary:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():  # a private file stays private
                temporary.chmod(temporary.stat().st_mode & (target.stat().st_mode | stat.S_IRWXU))
            temporary.replace(target)


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` if the block succeeds. Replaces no file."""
    target = Path(os.path.realpath(path))
    with writing(path):
        require(
            not target.exists() or (target.is_dir() and not any(target.iterdir())),
            f"{path} is already there and is no empty folder; remove it, or name another",
        )
        require(target != Path.cwd(), f"{path} is the current folder; name a folder inside it")
        with _partial(target) as temporary:
            temporary.mkdir(parents=True)
            yield temporary
            if target.exists():
                target.rmdir()  # fails if files have arrived meanwhile
            temporary.rename(target)


def remove_partials() -> None:
    """Remove all that is half written, for a process that ends without unwinding."""
    for path in list(_partials):
        _remove(path)


@contextmanager
def _partial(target: Path) -> Iterator[Path]:
    path = target.with_name(f".bittrue-{secrets.token_hex(8)}.partial")
    _partials.add(path)
    try:
        yield path
    finally:
        _remove(path)
        _partials.discard(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
