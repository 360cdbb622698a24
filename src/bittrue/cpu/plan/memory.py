"""A program's memories: constants in the order of use, and an arena planned by lifetime."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bittrue.arith.lanes import Array
from bittrue.cpu.counting import round_up
from bittrue.cpu.kernels.kernel import Address, Buffer
from bittrue.cpu.kernels.product import LINE
from bittrue.cpu.plan.tape import lifted

CONSTANTS, SHAPED, ARENA, FAULTS, FIRST_PORT = range(5)  # the bases; inputs and outputs come last
HUGE_PAGE = 2 << 20
TABLE_OVERREAD = 8 * LINE  # a block of channels is loaded whole, even if it is the last

Allocator = Callable[[int], Array]


def whole_lines(size: int) -> int:
    return round_up(size, LINE)


def allocate(size: int) -> Array:
    """Zeroed bytes. NumPy asks for huge pages from 4 MB on, and they need this alignment."""
    alignment = HUGE_PAGE if size >= HUGE_PAGE // 8 else LINE
    room = np.zeros(round_up(size, alignment) + alignment, np.uint8)
    start = -room.ctypes.data % alignment
    return room[start : start + size]


class Constants:
    """Filled while the first shape is planned; later shapes find the same keys."""

    def __init__(self, room: int = 0) -> None:
        """Pages of `room` that stay unused cost nothing."""
        self._memory, self._size = allocate(room + TABLE_OVERREAD), 0
        self._addresses: dict[Hashable, Address] = {}
        self._results: dict[Hashable, Any] = {}

    def add(self, key: Hashable, make: Callable[[], Array]) -> Address:
        if key not in self._addresses:
            content = make()
            self.write(key, content.shape, content.dtype, partial(np.copyto, src=content))
        return self._addresses[key]

    def write(
        self, key: Hashable, shape: tuple[int, ...], dtype: DTypeLike, fill: Callable[[Array], None]
    ) -> Address:
        """Fill zeroed memory in place, which spares a copy of very large weights."""
        if key not in self._addresses:
            start, size = self._size, math.prod(shape) * np.dtype(dtype).itemsize
            self._size += whole_lines(size)
            if self._size + TABLE_OVERREAD > self._memory.size:
                filled = self._memory[:start]
                self._memory = allocate(2 * self._size + TABLE_OVERREAD)
                self._memory[:start] = filled
            fill(self._memory[start : start + size].view(dtype).reshape(shape))
            self._addresses[key] = Address(Buffer(CONSTANTS, start=start))
        return self._addresses[key]

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """Any part of a plan that is the same at every shape."""
        if key not in self._results:
            self._results[key] = make()
        result: T = self._results[key]
        return result

    def gather(self, allocator: Allocator) -> Array:
        filled = self._memory[: self._size + TABLE_OVERREAD]
        return filled if allocator is allocate else placed(filled, allocator)


def placed(content: Array, allocator: Allocator) -> Array:
    memory = allocator(content.size)
    memory[:] = content
    return memory


@lifted
def join_tables(*tables: Array) -> Array:
    """Their bytes, each from the start of a line."""
    parts = (table.tobytes().ljust(whole_lines(table.nbytes), b"\0") for table in tables)
    return np.frombuffer(b"".join([*parts, bytes(TABLE_OVERREAD)]), np.uint8)


class _Rivals:
    """For each buffer, those that live at the same time."""

    def __init__(self, lives: list[tuple[int, int]]) -> None:
        self.of: list[list[int]] = [[] for _ in lives]
        living: list[int] = []
        for n in sorted(range(len(lives)), key=lives.__getitem__):
            living = [other for other in living if lives[other][1] >= lives[n][0]]
            self.of[n] += living
            for other in living:
                self.of[other].append(n)
            living.append(n)


def place_buffers(lifetimes: dict[Buffer, tuple[int, int]]) -> int:
    """Give each its start, and return the size of them all."""
    sizes, overreads = tuple(b.size for b in lifetimes), tuple(b.overread for b in lifetimes)
    *starts, size = _first_fit(_Rivals(list(lifetimes.values())), sizes, overreads)
    for buffer, start in zip(lifetimes, starts, strict=True):
        buffer.start = start
    return size


@lifted
def _first_fit(
    rivals: _Rivals, sizes: tuple[int, ...], overreads: tuple[int, ...]
) -> tuple[int, ...]:
    """Put the largest first, each in the first gap that is free while it lives."""
    taken = [(0, 0)] * len(sizes)
    for n in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        start, size = 0, sizes[n]
        for low, high in sorted(map(taken.__getitem__, rivals.of[n])):
            if start + size <= low:
                break
            start = max(start, high)
        taken[n] = start, start + size + -size % LINE
    starts = [start for start, _ in taken]
    ends = map(sum, zip(starts, sizes, overreads, strict=True))
    return *starts, whole_lines(max(ends, default=0))
