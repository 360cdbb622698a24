"""A kernel is a record of all that one step needs, and the code that follows from it.

Its addresses are always run-time arguments, so layers of one shape share their code. Fields of
type `Index` are too where the layer has free sizes, so that a new size compiles nothing. Such
a graph is compiled while its first call waits, so its layers share code across channel counts too.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from itertools import accumulate, chain
from typing import Any, ClassVar, Self, cast

import numpy as np

from bittrue.arith.winograd import Tile
from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.isa import Isa
from bittrue.cpu.llvm import Function, Index, Module, Pointer, Value
from bittrue.cpu.llvm.values import Congruent

# An `Address` in a plan, which becomes a `Pointer` while code is emitted.
type Place = Any

ENTRY = "kernel"
SCRATCH_HEADER = 64  # bytes; its first word names what is staged, and a shared step begins with -1
SLOT_BYTES = 16  # an argument: a number, then an address's base


@dataclass(eq=False)
class Buffer:
    """Bytes in one of a program's memories. Those of the arena are placed once all are known."""

    base: int
    size: int = 0
    start: int = 0
    overread: int = 0  # bytes past its end that kernels may read, and ignore


@dataclass(frozen=True)
class Address:
    buffer: Buffer
    offset: int = 0

    def __add__(self, offset: int) -> "Address":
        return Address(self.buffer, self.offset + offset)


@dataclass(frozen=True)
class _Loose:
    number: int
    period: int


def loose(number: int, block: int = 1) -> int:
    """A count as an argument: the code knows only what is left after its whole blocks, if any."""
    return number if 1 < block > number else cast(int, _Loose(number, block))


def known(index: Index) -> int:
    """A number of a plan, which is never a register."""
    assert not isinstance(index, Value)
    return index


@dataclass(frozen=True)
class Map:
    """A tensor in memory: rows of pixels, each with all of its channels."""

    dtype: str
    channels: int
    height: Index
    width: Index
    pitch: Index  # bytes from row to row
    pixel: int  # bytes from pixel to pixel
    origin: Place

    @classmethod
    def dense(cls, dtype: str, channels: int, sizes: tuple[int, ...], origin: Place) -> "Map":
        pixel = channels * np.dtype(dtype).itemsize
        return cls(dtype, channels, sizes[0], sizes[1], sizes[1] * pixel, pixel, origin)

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def sizes(self) -> tuple[int, int]:
        """The height and width in a plan, where they are known."""
        return known(self.height), known(self.width)

    def loosened(self, block: int = 1) -> "Map":
        """For code that takes its channels in such blocks, however many there are."""
        return replace(self, channels=loose(self.channels, block), pixel=loose(self.pixel))

    def in_one_row(self) -> "Map":
        """The same pixels, if no border lies between the rows."""
        return replace(self, height=1, width=self.height * self.width)

    def sampled(self, first: tuple[int, ...], steps: tuple[int, ...]) -> "Map":
        """Every so many rows and columns, from these on, which lie within the first step."""
        height, width = (
            ceil_divide(size - start, step)
            for start, size, step in zip(first, self.sizes, steps, strict=True)
        )
        pitch, pixel = self.pitch * steps[0], self.pixel * steps[1]
        return Map(self.dtype, self.channels, height, width, pitch, pixel, self.at(*first))

    def at(self, row: Index, column: Index, channel: Index = 0) -> Place:
        return self.origin + (row * self.pitch + column * self.pixel + channel * self.itemsize)


class Frame(Function):
    """A kernel's function. Each call does one `portion` of the tasks."""

    def __init__(self, module: Module, isa: Isa, name: str = ENTRY) -> None:
        super().__init__(module, name, pointers=3, integers=2, internal=name != ENTRY)
        self.isa = isa
        self.arguments, self.bases, self._staged = self.pointers
        self.scratch = self._staged + SCRATCH_HEADER
        self.portion, self.portions = self.integers

    def bounds(self, tasks: Index) -> tuple[Value, Value]:
        """This portion's first task, and the one after its last."""
        return self.portion * tasks // self.portions, (self.portion + 1) * tasks // self.portions

    def restage(self, task: Index, together: Index) -> Iterator[Value]:
        """A body that fills the scratch for so many tasks in a row, unless this thread just did.

        It is told whether this may be the thread's first time in the step.
        """
        batch, staged = self.value(task // together), self._staged.load("int64")
        is_first = (staged < 0) | (self.value(task) < 1)
        for _ in self.when(staged.compare("!=", batch) | is_first):
            self._staged.store(batch)
            yield is_first

    def share(self, tasks: Index, carried: list[Value] | None = None) -> Iterator[Index]:
        first, stop = self.bounds(tasks)
        return self.loop(stop, carried, first)


@dataclass(frozen=True)
class Kernel:
    splits_freely: ClassVar[bool] = True  # whether many small portions cost no more than one

    def emit(self, f: Frame) -> None:
        raise NotImplementedError

    def loosened(self, isa: Isa) -> Self:
        """The same, with `loose` for each count that its code can do without."""
        return self


@dataclass(frozen=True)
class _Slot:
    """Stands for the argument at this position."""

    position: int
    is_address: bool
    period: int = 0  # of a loose number, as is the remainder
    remainder: int = 0


_slot = cache(_Slot)


def separate(
    kernel: Kernel, free: bool, settle: Callable[[Any], Any]
) -> tuple[Kernel, list[Address | int]]:
    """The template that decides the code, and the arguments to call that code with.

    All that stays in the template passes through `settle`.
    """
    arguments: list[Address | int] = []

    def hoist(value: Any, is_index: bool) -> Any:
        if isinstance(value, _Loose):
            arguments.append(value.number)
            return _slot(len(arguments) - 1, False, value.period, value.number % value.period)
        if not isinstance(value, Address) and not (free and is_index):
            return settle(value)
        arguments.append(value)
        return _slot(len(arguments) - 1, isinstance(value, Address))

    return _rewrite(kernel, hoist), arguments


def argument_table(calls: Sequence[Sequence[Address | int]]) -> tuple[list[int], list[int]]:
    """The int64s that kernels fetch their arguments from, and each call's first byte in them."""
    slots = [
        (each.buffer.start + each.offset, each.buffer.base)
        if isinstance(each, Address)
        else (each, 0)
        for arguments in calls
        for each in arguments
    ]
    starts = accumulate((SLOT_BYTES * len(arguments) for arguments in calls), initial=0)
    return list(chain.from_iterable(slots)), list(starts)[:-1]


def emit_module(template: Kernel, isa: Isa) -> Module:
    module = Module()
    emit_kernel(module, template, isa, ENTRY)
    return module


def emit_kernel(module: Module, template: Kernel, isa: Isa, name: str) -> Frame:
    f = Frame(module, isa, name)

    def fetch(value: Any, _: bool) -> Value | Pointer | Any:
        if not isinstance(value, _Slot):
            return value
        slot = f.arguments + SLOT_BYTES * value.position
        number = slot.load("int64")
        if value.period:
            return Congruent(f.builder, number.type, number.name, value.period, value.remainder)
        if not value.is_address:
            return number
        return (f.bases + (slot + 8).load("int64") * 8).follow() + number

    with f:
        _rewrite(template, fetch).emit(f)
    return f


def _rewrite(node: Any, change: Callable[[Any, bool], Any], is_index: bool = False) -> Any:
    kind: Any = type(node)
    if kind is tuple:
        return tuple([_rewrite(item, change) for item in node])
    if parts := _parts(kind):
        return kind(*[_rewrite(getattr(node, name), change, index) for name, index in parts])
    return change(node, is_index)


@cache
def _parts(kind: type) -> list[tuple[str, bool]]:
    """A record's fields, and which of them are of type `Index`."""
    if not is_dataclass(kind) or kind in (Address, _Loose, _Slot, Tile):
        return []
    return [(part.name, part.type is Index) for part in fields(kind)]
