"""Compiled objects on disk, so that later processes neither emit nor compile them.

A file here becomes running code. Whatever is wrong with one, or with the folder, is a miss.
"""

import hashlib
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import llvmlite
import platformdirs

from bittrue.cpu.llvm import Module
from bittrue.cpu.llvm.compiler import Machine, compile_object
from bittrue.errors import Error
from bittrue.files import replacing

VARIABLE = "BITTRUE_CACHE"  # a folder, or "off"
SUFFIX = ".bittrue-object"
LARGEST_SIZE = 64 << 20
CHECKSUM_BYTES = hashlib.sha256().digest_size


def _generator_digest() -> str | None:
    """Names all the source that decides the code. A frozen program has none to name."""
    package = Path(__file__).parents[1]
    sources = sorted(
        p for part in ("arith", "cpu", "graph") for p in package.glob(f"{part}/**/*.py")
    )
    try:
        text = b"\0".join(path.read_bytes() for path in sources)
    except OSError:
        return None
    return hashlib.sha256(text).hexdigest() if sources else None


# Taken now, since the files may be upgraded under a process that still runs the old ones.
_GENERATOR = _generator_digest()
_written_since_pruning: dict[Path, int] = {}  # bytes, by folder


def cached_object(description: str, machine: Machine, emit: Callable[[], Module]) -> bytes:
    """The object for `emit()`, which must follow from `description` and the source alone."""
    # An object that is described by its address may be another one in the next process.
    folder = _trusted_folder() if _GENERATOR and " at 0x" not in description else None
    if folder is None:
        return compile_object(emit(), machine)
    key = repr((description, machine, llvmlite.__version__, _GENERATOR))
    path = folder / (hashlib.sha256(key.encode()).hexdigest() + SUFFIX)
    code = _read(path)
    if code is None:
        code = compile_object(emit(), machine)
        _write(path, code)
    return code


def _trusted_folder() -> Path | None:
    chosen = os.environ.get(VARIABLE)
    if chosen == "off":
        return None
    with suppress(OSError, RuntimeError, KeyError):  # the last two: a user without a home
        folder = Path(chosen or platformdirs.user_cache_dir("bittrue")).expanduser()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if _is_trusted(folder.stat()):
            return folder
    return None


def _is_trusted(status: os.stat_result) -> bool:
    """Whether none but this user and root can write to it. Windows has no such modes."""
    if not hasattr(os, "geteuid"):
        return True
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(path: Path, code: bytes) -> bytes:
    """It covers the name, so an object under another's name fails it."""
    return hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    with suppress(OSError), path.open("rb") as file:
        if _is_trusted(os.fstat(file.fileno())):
            checksum, code = file.read(CHECKSUM_BYTES), file.read()
            if checksum == _checksum(path, code):
                with suppress(OSError):
                    os.utime(path)  # marks it as in use, for `_prune`
                return code
    return None


def _write(path: Path, code: bytes) -> None:
    with suppress(OSError, Error):
        if path.is_symlink():
            path.unlink()
        with replacing(path) as partial:
            partial.touch(0o644)
            partial.write_bytes(_checksum(path, code) + code)
        # Listing the folder after every object would cost more than compiling it.
        written = _written_since_pruning.get(path.parent, LARGEST_SIZE) + len(code)
        if written > LARGEST_SIZE // 16:
            _prune(path.parent)
            written = 0
        _written_since_pruning[path.parent] = written


def _prune(folder: Path) -> None:
    """Drop the objects that have gone unused for longest, and leave room until the next time."""
    files = [(path.stat(), path) for path in folder.glob(f"*{SUFFIX}")]
    room = LARGEST_SIZE - LARGEST_SIZE // 16
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)
