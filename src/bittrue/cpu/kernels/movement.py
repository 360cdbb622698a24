"""Copying codes, and writing the borders that windows read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import Frame, Kernel, Map, Place, loose
from bittrue.cpu.llvm import Index, least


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
        self._nest(f, self.source, self.target, 0)

    def _nest(self, f: Frame, source: Place, target: Place, depth: int) -> None:
        if depth == len(self.loops):
            copy_bytes(f, source, target, self.run)
            return
        loop = self.loops[depth]
        for index in f.loop(loop.count) if depth else f.share(loop.count):
            self._nest(f, source + index * loop.source, target + index * loop.target, depth + 1)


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
