"""AMX: eight tile registers of 16 rows of 64 bytes. Each instruction has a twin in plain IR."""

import ctypes
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from bittrue.cpu.isa.base import DEPTH, Isa
from bittrue.cpu.isa.instruction import DOT_BYTES
from bittrue.cpu.llvm import Function, Pointer, Value
from bittrue.cpu.llvm.values import call_void

TILES, ROWS, ROW_BYTES = 8, 16, 64
FEATURES = ("amx-tile", "amx-int8")

# The palette, then from byte 16 each tile's bytes a row, and from byte 48 each tile's rows.
CONFIGURATION = struct.pack("<B15x8H16x8B8x", 1, *[ROW_BYTES] * TILES, *[ROWS] * TILES)

SYS_ARCH_PRCTL, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA = 158, 0x1023, 18


@cache
def request_tiles() -> bool:
    """Linux kills a process that touches a tile without asking. The grant is for all threads."""
    if sys.platform != "linux":
        return False
    request = map(ctypes.c_long, (SYS_ARCH_PRCTL, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA))
    return bool(ctypes.CDLL(None).syscall(*request) == 0)


class NativeTiles:
    def __init__(self, f: Function) -> None:
        self._f = f

    def configure(self) -> None:
        f = self._f
        place, layout = f.local(len(CONFIGURATION)), f.constant(0, "int8", len(CONFIGURATION))
        place.store(layout.listing(CONFIGURATION))
        self._issue("ldtilecfg", (), place)

    def release(self) -> None:
        self._issue("tilerelease", ())

    def load(self, tile: int, source: Pointer, stride: int) -> None:
        self._issue("tileloadd64", (tile,), source, self._f.constant(stride))

    def store(self, tile: int, target: Pointer, stride: int) -> None:
        self._issue("tilestored64", (tile,), target, self._f.constant(stride))

    def multiply(self, sums: int, unsigned: int, signed: int) -> None:
        self._issue("tdpbusd", (sums, unsigned, signed))

    def _issue(self, name: str, tiles: tuple[int, ...], *operands: Pointer | Value) -> None:
        numbers = (self._f.constant(tile, "int8") for tile in tiles)
        call_void(self._f.builder, f"llvm.x86.{name}", *numbers, *operands)


class TwinTiles:
    """The same on the stack."""

    def __init__(self, f: Function, isa: Isa) -> None:
        self._f, self._isa = f, isa
        self._tiles = [f.local(ROWS * ROW_BYTES) for _ in range(TILES)]

    def load(self, tile: int, source: Pointer, stride: int) -> None:
        self._copy(source, stride, self._tiles[tile], ROW_BYTES)

    def store(self, tile: int, target: Pointer, stride: int) -> None:
        self._copy(self._tiles[tile], ROW_BYTES, target, stride)

    def multiply(self, sums: int, unsigned: int, signed: int) -> None:
        """Row `k` of `signed` holds each output's weights for the `k`th four bytes of a row."""
        f, lanes = self._f, ROW_BYTES // DEPTH
        for row in f.loop(ROWS):
            place, inputs = (self._tiles[tile] + row * ROW_BYTES for tile in (sums, unsigned))
            total = [place.load("int32", lanes)]
            for k in f.loop(ROWS, total):
                codes = (inputs + k * DEPTH).load("int32").splat(lanes).view("uint8")
                weights = (self._tiles[signed] + k * ROW_BYTES).load("int8", ROW_BYTES)
                total[0] = self._isa.issue(DOT_BYTES, total[0], codes, weights)
            place.store(total[0])

    def _copy(self, source: Pointer, stride: int, target: Pointer, target_stride: int) -> None:
        for row in self._f.loop(ROWS):
            (target + row * target_stride).store((source + row * stride).load("int8", ROW_BYTES))


Tiles = NativeTiles | TwinTiles


@contextmanager
def tile_registers(f: Function, isa: Isa) -> Iterator[Tiles]:
    """A configuration belongs to one thread, and other libraries change it: each call loads it."""
    if set(FEATURES).issubset(isa.features):
        tiles = NativeTiles(f)
        tiles.configure()
        yield tiles
        tiles.release()
    else:
        yield TwinTiles(f, isa)
