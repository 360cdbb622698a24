"""Copying codes, and writing the borders that windows read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place, known, loose
from bittrue.cpu.llvm import Index, interleaved, least


@dataclass(frozen=True)
class Stride:
    """One loop of a copy."""

    count: Index
    source: Index
    target: Index


@dataclass(frozen=True)
class Copy(Kernel):
    source: Place
    target: Place
    loops: tuple[Stride, ...]  # outermost first
    run: int  # adjacent bytes inside the loops

    def emit(self, f: Frame) -> None:
        for source, target in _nest(f, self.source, self.target, self.loops, shared=True):
            copy_bytes(f, source, target, self.run)


def _nest(
    f: Frame, source: Place, target: Place, loops: tuple[Stride, ...], shared: bool = False
) -> Iterator[tuple[Place, Place]]:
    if not loops:
        yield source, target
        return
    loop = loops[0]
    for index in f.share(loop.count) if shared else f.loop(loop.count):
        yield from _nest(f, source + index * loop.source, target + index * loop.target, loops[1:])


@dataclass(frozen=True)
class TransposingCopy(Kernel):
    """Squares of codes turn in registers. The last one along each side overlaps the one before."""

    source: Place
    target: Place
    loops: tuple[Stride, ...]  # around the two below
    read: Stride  # along which codes are adjacent in the source
    written: Stride
    dtype: str
    side: int  # a power of two

    def emit(self, f: Frame) -> None:
        outer, inner = sorted((self.read, self.written), key=lambda loop: -known(loop.count))
        for task in f.share(ceil_divide(outer.count, self.side)):
            places = self._corner(self.source, self.target, outer, task)
            for source, target in _nest(f, *places, self.loops):
                for square in f.loop(ceil_divide(inner.count, self.side)):
                    self._turn(*self._corner(source, target, inner, square))

    def _corner(self, source: Place, target: Place, loop: Stride, n: Index) -> tuple[Place, Place]:
        first = least(n * self.side, loop.count - self.side)
        return source + first * loop.source, target + first * loop.target

    def _turn(self, source: Place, target: Place) -> None:
        side, half = self.side, self.side // 2
        rows = [(source + n * self.written.source).load(self.dtype, side) for n in range(side)]
        for _ in range(side.bit_length() - 1):  # each perfect shuffle moves one bit of an index
            zipped = map(interleaved, zip(rows[:half], rows[half:], strict=True))
            rows = [both.part(first, side) for both in zipped for first in (0, side)]
        for n, row in enumerate(rows):
            (target + n * self.read.target).store(row)


@dataclass(frozen=True)
class FillBorder(Kernel):
    """Write one pixel's codes all around a map."""

    map: Map
    codes: Place
    top: Index
    bottom: Index
    left: Index
    right: Index

    def loosened(self, isa: Isa) -> Self:
        pixel = loose(self.map.pixel, 4 * isa.lanes)
        return replace(self, map=replace(self.map.loosened(), pixel=pixel))

    def emit(self, f: Frame) -> None:
        height, width = self.map.height, self.map.width
        for line in f.share(self.top + height + self.bottom):
            row = line - self.top
            is_beside = f.value(least(row, height - 1 - row)) > -1
            skipped = is_beside.select(f.value(width), 0)
            for n in f.loop(width + self.right - skipped, start=0 - self.left):
                column = (f.value(n) < 0).select(f.value(n), n + skipped)
                copy_bytes(f, self.codes, self.map.at(row, column), self.map.pixel)


def copy_bytes(f: Frame, source: Place, target: Place, size: int) -> None:
    for first, count in f.blocks(size, 4 * f.isa.lanes):
        (target + first).store((source + first).load("uint8", count))


@dataclass(frozen=True)
class ToOperand(Kernel):
    """Codes in the type that a product takes."""

    source: Place
    target: Place
    dtype: str
    operand: str
    count: Index

    def emit(self, f: Frame) -> None:
        before, after = (np.dtype(dtype).itemsize for dtype in (self.dtype, self.operand))
        lanes = 4 * f.isa.lanes // after
        for register in f.share(ceil_divide(self.count, lanes)):
            place = self.source + register * (lanes * before)
            codes = place.load_as(self.operand, self.dtype, lanes)
            (self.target + register * (lanes * after)).store(
                codes - excess(self.dtype, self.operand)
            )


def excess(dtype: str, operand: str) -> int:
    """What codes lose as operands: half their range, if that is how they fit a signed type."""
    return {("uint8", "int8"): 2**7, ("uint16", "int16"): 2**15}.get((dtype, operand), 0)
