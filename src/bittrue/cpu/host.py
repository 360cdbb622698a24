"""This process's processor and code for it. LLVM is loaded only for what the cache lacks."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bittrue.cpu.cache import OBJECTS
from bittrue.cpu.llvm import Module
from bittrue.cpu.llvm.machine import Machine


@cache
def host() -> Machine:
    """This process's triple, and all that its CPU has."""

    def ask() -> bytes:
        from bittrue.cpu.llvm.compiler import describe_host

        return msgspec.json.encode(describe_host())

    identity = host_identity()
    answer = ask() if identity is None else OBJECTS.fetch(f"host {identity}", ask)
    return msgspec.json.decode(answer, type=Machine)


@cache
def host_identity() -> str | None:
    """What tells x86 processors apart under Linux, as machines may share a cache folder."""
    try:
        with Path("/proc/cpuinfo").open() as file:
            first = list(takewhile(str.strip, file))
    except OSError:
        return None
    facts = [line for line in first if line.startswith(("vendor_id", "model", "microc", "flags"))]
    if not any(line.startswith("flags") for line in facts):
        return None
    config: Any = np.show_config("dicts")  # NumPy asks the CPU, and so sees through an emulator
    return repr((facts, config["Machine Information"]["host"], config["SIMD Extensions"]))


def host_machine(features: tuple[str, ...] = ()) -> Machine:
    return replace(host(), features=features)


def cached_object(description: str, machine: Machine, emit: Callable[[], Module]) -> bytes:
    """The object for `emit()`, which must follow from `description` and the source alone."""

    def make() -> bytes:
        from bittrue.cpu.llvm.compiler import compile_object

        return compile_object(emit(), machine)

    return OBJECTS.fetch(repr((description, machine)), make)
