"""A whole program in the cache, so that a later process neither plans nor packs."""

import hashlib
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec
import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.cache import MODELS
from bittrue.cpu.kernels.kernel import ENTRY
from bittrue.cpu.llvm.library import Library
from bittrue.cpu.plan.memory import allocate, placed
from bittrue.cpu.program import Program


def store_program(key: str, program: Program, note: bytes) -> None:
    """The constants go by their own digest, so that all thread counts share them."""

    def plain(value: Library | Array) -> object:
        return value.code if isinstance(value, Library) else (value.dtype.str, value.tobytes())

    digest = hashlib.sha256(program.constants.data).hexdigest()
    if MODELS.write(f"constants {digest}", program.constants.data):
        record = digest, replace(program, constants=program.constants[:0]), note
        MODELS.write(f"program {key}", msgspec.msgpack.encode(record, enc_hook=plain))


def find_program(key: str) -> tuple[Program, bytes] | None:
    """A program, and the note that was stored with it."""
    library = cache(lambda code: Library(code, ENTRY))

    def revive(kind: type, value: Any) -> object:
        if kind is Library:
            return library(value)
        dtype, content = value
        return placed(np.frombuffer(content, np.uint8), allocate).view(dtype)

    record = MODELS.read(f"program {key}")
    if record is None:
        return None
    digest, program, note = msgspec.msgpack.decode(
        record.data, type=tuple[str, Program, bytes], dec_hook=revive
    )
    constants = MODELS.read(f"constants {digest}", allocate)
    return None if constants is None else (replace(program, constants=constants), note)
