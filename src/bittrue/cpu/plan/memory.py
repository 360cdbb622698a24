"""A program's memories: constants in the order of use, and an arena planned by lifetime."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.kernels.kernel import Address, Buffer
from bittrue.cpu.kernels.product import LINE

CONSTANTS, SHAPED, ARENA, FAULTS, FIRST_PORT = range(5)  # the bases; inputs and outputs come last
HUGE_PAGE = 2 << 20
TABLE_OVERREAD = 8 * LINE  # a block of channels is loaded whole, even if it is the last

T = TypeVar("T")
Allocator = Callable[[int], Array]


def whole_lines(size: int) -> int:
    return size + -size % LINE


def allocate(size: int) -> Array:
    """Zeroed bytes. NumPy asks for huge pages from 4 MB on, and they need this alignment."""
    alignment = HUGE_PAGE if size >= HUGE_PAGE // 8 else LINE
    room = np.zeros(size + -size % alignment + alignment, np.uint8)
    start = -room.ctypes.data % alignment
    return room[start : start + size]


class Constants:
    """Filled while the first shape is planned; later shapes find the same keys."""

    def __init__(self, base: int = CONSTANTS, room: int = 0) -> None:
        """Pages of `room` that stay unused cost nothing."""
        self._base, self._memory, self._size = base, allocate(room + TABLE_OVERREAD), 0
        self._addresses: dict[Hashable, Address] = {}
        self._results: dict[Hashable, Any] = {}

    def add(self, key: Hashable, make: Callable[[], Array]) -> Address:
        if key not in self._addresses:
            content, start = make(), self._size
            self._size += whole_lines(content.nbytes)
            if self._size + TABLE_OVERREAD > self._memory.size:
                filled, self._memory = (
                    self._memory[:start],
                    allocate(2 * self._size + TABLE_OVERREAD),
                )
                self._memory[:start] = filled
            place = self._memory[start : start + content.nbytes]
            place.view(content.dtype).reshape(content.shape)[...] = content
            self._addresses[key] = Address(Buffer(self._base, start=start))
        return self._addresses[key]

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Any part of a plan that is the same at every shape."""
        if key not in self._results:
            self._results[key] = make()
        result: T = self._results[key]
        return result

    def gather(self, allocator: Allocator) -> Array:
        filled = self._memory[: self._size + TABLE_OVERREAD]
        if allocator is allocate:
            return filled
        memory = allocator(filled.size)
        memory[:] = filled
        return memory


def place_buffers(lifetimes: dict[Buffer, tuple[int, int]]) -> int:
    """Put the largest first, each in the first gap that is free while it lives; give the size."""
    placed: list[Buffer] = []
    for buffer in sorted(lifetimes, key=lambda buffer: -buffer.size):
        born, dies = lifetimes[buffer]
        rivals = (b for b in placed if lifetimes[b][0] <= dies and born <= lifetimes[b][1])
        buffer.start = 0
        for rival in sorted(rivals, key=lambda rival: rival.start):
            if buffer.start + buffer.size <= rival.start:
                break
            buffer.start = max(buffer.start, whole_lines(rival.start + rival.size))
        placed.append(buffer)
    return whole_lines(max((b.start + b.size + b.overread for b in placed), default=0))
