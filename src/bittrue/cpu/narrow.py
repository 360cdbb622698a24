"""`Accumulator.product` as vector code, since a saturating sum is no matrix product."""

import ctypes
from functools import lru_cache
from itertools import product

import numpy as np

from bittrue.arith.accumulator import Accumulator
from bittrue.arith.lanes import Array
from bittrue.cpu.counting import round_up
from bittrue.cpu.host import cached_object
from bittrue.cpu.isa import Isa
from bittrue.cpu.llvm import Function, Module
from bittrue.cpu.llvm.library import Library

ENTRY = "narrow_product"
ROWS, VECTORS = 4, 2  # of sums in registers
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 3)


def narrow_product(
    isa: Isa, accumulator: Accumulator, weights: Array, operands: Array, start: Array
) -> Array:
    """For int8 weights, operands of up to 17 bits, and the same leading axes on all three."""
    # A term is below 2^24, so a 31-bit sum plus a term still fits 32 bits.
    dtype = "int32" if accumulator.bits < 32 else "int64"
    library, width = _compile(isa, accumulator, dtype), VECTORS * isa.lanes
    run = _SIGNATURE(library.addresses[ENTRY])
    rows, columns = start.shape[-2:]
    left = _padded(weights, "int8", ROWS, 1)
    right, sums = _padded(operands, "int32", 1, width), _padded(start, dtype, ROWS, width)
    counts = sums.shape[-2] // ROWS, weights.shape[-1], sums.shape[-1] // width
    for at in np.ndindex(start.shape[:-2]):
        run(left[at].ctypes.data, right[at].ctypes.data, sums[at].ctypes.data, *counts)
    return sums[..., :rows, :columns].astype(np.int64)


def _padded(values: Array, dtype: str, rows: int, columns: int) -> Array:
    """A copy whose last two sizes are multiples of `rows` and `columns`."""
    *lead, height, width = values.shape
    copy = np.zeros((*lead, round_up(height, rows), round_up(width, columns)), dtype)
    copy[..., :height, :width] = values
    return copy


@lru_cache(64)
def _compile(isa: Isa, accumulator: Accumulator, dtype: str) -> Library:
    description = repr((ENTRY, isa, accumulator, dtype))
    code = cached_object(description, isa.machine, lambda: _emit(isa, accumulator, dtype))
    return Library(code, ENTRY)


def _emit(isa: Isa, accumulator: Accumulator, dtype: str) -> Module:
    module, lanes, size = Module(), isa.lanes, np.dtype(dtype).itemsize
    with Function(module, ENTRY, pointers=3, integers=3) as f:
        (weights, operands, sums), (row_blocks, terms, strips) = f.pointers, f.integers
        pitch = strips * (VECTORS * lanes)
        for strip in f.loop(strips):
            columns = [(strip * VECTORS + n) * lanes for n in range(VECTORS)]
            for block in f.loop(row_blocks):
                rows = [block * ROWS + n for n in range(ROWS)]
                places = [sums + (pitch * row + at) * size for row, at in product(rows, columns)]
                totals = [place.load(dtype, lanes) for place in places]
                for term in f.loop(terms, totals):
                    factors = [(weights + (terms * row + term)).load("int8") for row in rows]
                    line = operands + pitch * term * 4
                    vectors = [(line + at * 4).load_as(dtype, "int32", lanes) for at in columns]
                    for n, (factor, vector) in enumerate(product(factors, vectors)):
                        totals[n] = accumulator.narrow(totals[n] + vector * factor.to(dtype))
                for place, total in zip(places, totals, strict=True):
                    place.store(total)
    return module
