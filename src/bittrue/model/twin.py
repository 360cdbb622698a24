"""A validated model file's twin in the cache, which outlives whatever is done to the file."""

import hashlib
import io
import os
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from bittrue.cpu.cache import CHECKSUM_BYTES, MODELS, PIECE_BYTES
from bittrue.errors import Error
from bittrue.graph import Graph, storage

LARGEST_FILE = MODELS.largest_size // 4  # with its packed weights, it takes half of the room


class Twin:
    """It is held open, so it also outlives its name in the cache."""

    def __init__(self, digest: str, file: io.FileIO, original: Path) -> None:
        self.digest, self._file, self._original = digest, file, original.absolute()
        weakref.finalize(self, file.close)

    @classmethod
    def find(cls, path: Path) -> "Twin | None":
        """One that equals this file in every byte. That is far quicker to tell than a checksum."""
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= LARGEST_FILE:
                with path.open("rb") as theirs:
                    twin = cls._open(_digest(theirs), path)
                    return twin if twin and twin._equals(theirs) else None
        return None

    @classmethod
    def store(cls, content: bytes, path: Path) -> "Twin | None":
        """For the content of `path`, once it has passed every check."""
        digest = _digest(io.BytesIO(content))
        stored = len(content) <= LARGEST_FILE and MODELS.write(f"file {digest}", content)
        return cls._open(digest, path) if stored else None

    def graph(self) -> Graph:
        """Read and checked anew; from the original file, if the twin has been damaged since."""
        for read in (self._content, lambda: storage.read(self._original)):
            with suppress(OSError, Error):
                content = read()
                if _digest(io.BytesIO(content)) == self.digest:
                    return storage.decode(content)[0]
        raise Error(f"{self._original} and its copy in the cache have both changed; load it again")

    @classmethod
    def _open(cls, digest: str, path: Path) -> "Twin | None":
        file = MODELS.open(f"file {digest}")
        return None if file is None else cls(digest, file, path)

    def _content(self) -> bytes:
        """It moves no position, which threads and forked processes would share."""
        descriptor = self._file.fileno()
        size = os.fstat(descriptor).st_size - CHECKSUM_BYTES
        return os.pread(descriptor, min(size, LARGEST_FILE), 0)

    def _equals(self, theirs: BinaryIO) -> bool:
        theirs.seek(0)
        while piece := theirs.read(PIECE_BYTES // 4):
            if piece != self._file.read(len(piece)):
                return False
        return len(self._file.read(CHECKSUM_BYTES + 1)) == CHECKSUM_BYTES


def _digest(file: BinaryIO) -> str:
    """Of the safetensors header. That holds the checksum, so it stands for all of a valid file."""
    length = min(int.from_bytes(file.read(8), "little"), LARGEST_FILE)
    return hashlib.sha256(file.read(length)).hexdigest()
