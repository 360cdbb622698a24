"""Files on disk that spare later processes some work.

A file here becomes running code. Whatever is wrong with one, or with the folder, is a miss.
"""

import hashlib
import os
import secrets
import stat
import zlib
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path

import llvmlite
import numpy as np
import platformdirs

from bittrue.arith.lanes import Array

VARIABLE = "BITTRUE_CACHE"  # a folder, or "off"
CHECKSUM_BYTES = 4
PIECE_BYTES = 256 << 10  # read at a time, so that they are checked while the CPU's cache has them


def _generator_digest() -> str | None:
    """Names all the source that decides what is kept. A frozen program has none to name."""
    package, parts = Path(__file__).parents[1], ("arith", "cpu", "graph", "model")
    sources = sorted(p for part in parts for p in package.glob(f"{part}/**/*.py"))
    try:
        text = b"\0".join(path.read_bytes() for path in sources)
    except OSError:
        return None
    return hashlib.sha256(text).hexdigest() if sources else None


# Taken now, since the files may be upgraded under a process that still runs the old ones.
_GENERATOR = _generator_digest()


class Shelf:
    """The files of one kind. Each must follow from its key and the source alone."""

    def __init__(self, suffix: str, largest_size: int, mode: int) -> None:
        self.suffix, self.largest_size, self._mode = suffix, largest_size, mode
        self._written_since_pruning: dict[Path, int] = {}  # bytes, by folder

    def fetch(self, key: str, make: Callable[[], bytes]) -> bytes:
        found = self.read(key)
        if found is not None:
            return found.tobytes()
        content = make()
        self.write(key, content)
        return content

    def open(self, key: str) -> FileIO | None:
        """The content and then its checksum, unchecked. No one writes to a file once it is here."""
        path = self._path(key)
        with suppress(OSError):
            if path is not None and path.is_file():
                file = FileIO(path)
                if _is_trusted(os.fstat(file.fileno())):
                    with suppress(OSError):
                        os.utime(path)  # marks it as in use, for `_prune`
                    return file
                file.close()
        return None

    def read(
        self, key: str, allocate: Callable[[int], Array] = lambda size: np.empty(size, np.uint8)
    ) -> Array | None:
        file = self.open(key)
        if file is None:
            return None
        with file, suppress(OSError):
            size = os.fstat(file.fileno()).st_size - CHECKSUM_BYTES
            if 0 <= size <= self.largest_size:
                content, checksum = allocate(size), _first_checksum(Path(str(file.name)))
                for first in range(0, size, PIECE_BYTES):
                    piece = content[first : first + PIECE_BYTES].data
                    file.readinto(piece)
                    checksum = zlib.crc32(piece, checksum)
                if file.read() == checksum.to_bytes(CHECKSUM_BYTES):
                    return content
        return None

    def write(self, key: str, content: bytes | memoryview) -> bool:
        """Whether it could. Nothing is flushed: what a crash leaves fails its checksum."""
        path = self._path(key)
        if path is None:
            return False
        partial = path.with_stem(f"partial-{secrets.token_hex(8)}")  # pruned too, if it is left
        with suppress(OSError):
            try:
                partial.touch(self._mode)
                with partial.open("wb") as file:
                    file.write(content)
                    file.write(zlib.crc32(content, _first_checksum(path)).to_bytes(CHECKSUM_BYTES))
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            # Listing the folder after every object would cost more than compiling it.
            written = self._written_since_pruning.get(path.parent, self.largest_size) + len(content)
            if written > self.largest_size // 16:
                self._prune(path.parent)
                written = 0
            self._written_since_pruning[path.parent] = written
            return True
        return False

    def _path(self, key: str) -> Path | None:
        # An object that is described by its address may be another one in the next process.
        folder = trusted_folder() if " at 0x" not in key else None
        name = hashlib.sha256(repr((key, llvmlite.__version__, _GENERATOR)).encode()).hexdigest()
        return folder and folder / (name + self.suffix)

    def _prune(self, folder: Path) -> None:
        """Drop the files that have gone unused for longest, and leave room until the next time."""
        files = []
        for path in folder.glob(f"*{self.suffix}"):
            with suppress(FileNotFoundError):  # another thread or process has moved it
                files.append((path.stat(), path))
        room = self.largest_size - self.largest_size // 16
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            room -= status.st_size
            if room < 0:
                path.unlink(missing_ok=True)


OBJECTS = Shelf(".bittrue-object", 64 << 20, 0o644)
MODELS = Shelf(".bittrue-model", 1 << 30, 0o600)  # the weights may be private


def trusted_folder() -> Path | None:
    chosen = os.environ.get(VARIABLE)
    if chosen == "off" or _GENERATOR is None:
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


def _first_checksum(path: Path) -> int:
    """A checksum covers the name, so a file under another's name fails it."""
    return zlib.crc32(path.name.encode())
