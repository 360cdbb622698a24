"""Curves between known values: tables' and gates' parabolas, and a resized map's lines."""

from collections.abc import Callable

import numpy as np

from bittrue.arith.lanes import Array, Lanes
from bittrue.arith.winograd import shrink

PIECES = 32  # two AVX-512 registers hold that many slopes
ARGUMENT_BITS = 21  # channels that share a table can differ a thousandfold in size
LARGEST_ARGUMENT = 1 << (ARGUMENT_BITS - 1)
DROPPED_BITS = 7  # what is left of a piece's value is also a float32
BLEND_BITS = 11  # two such weights and an 8-bit code multiply within 32 bits
WORD = -(2**15), 2**15 - 1
WIDEST_GATE_PIECE = 10  # bits; 32 of them reach as far as a word does
GATE_SHIFTS = 17, 31  # from 17 on, an odd factor times a word is never a tie


def piece_of(argument: Lanes, width_bits: Lanes, first: Lanes) -> Lanes:
    """Which piece of a table an argument lies in."""
    return ((argument >> width_bits) - first).clip(0, PIECES - 1)


def parabola(argument: Lanes, base: Lanes, slope: Lanes, bend: Lanes, bend_shift: Lanes) -> Lanes:
    """One piece's value, in 32-bit steps that round down."""
    return line(argument, base, slope + ((bend * argument) >> bend_shift))


def line(argument: Lanes, base: Lanes, slope: Lanes) -> Lanes:
    return (base + slope * argument) >> DROPPED_BITS


def knot_offset(argument: Lanes, width_bits: int) -> Lanes:
    """Once wrapped to 16 bits: Q15 pieces from the nearest even knot."""
    return argument << (15 - width_bits)


def gate_factor(
    offset: Lanes,
    base: Lanes,
    slope: Lanes,
    bend: Lanes | None,
    multiply: Callable[[Lanes, Lanes], Lanes] = shrink,
) -> Lanes:
    return (base + multiply(slope if bend is None else slope + multiply(bend, offset), offset)) | 1


def gate_factors(width_bits: int, first: int, bases: Array, slopes: Array, bends: Array) -> Array:
    """The factor at each place in a gate's 32 pieces."""
    piece = np.arange(PIECES << width_bits) >> width_bits
    argument = np.arange(len(piece)) + (first << width_bits)
    offset = knot_offset(argument, width_bits).astype(np.int16).astype(np.int64)
    return np.asarray(gate_factor(offset, bases[piece], slopes[piece], bends[piece]))


def ramp_factor(argument: Lanes, slope: Lanes, base: Lanes) -> Lanes:
    return (argument * slope + base) | 1


def gate_ramp(
    width_bits: int, first: int, bases: Array, slopes: Array, bends: Array
) -> tuple[int, int, int, int] | None:
    """The least and greatest argument, slope and base of one line that gives all its factors."""
    rising = np.flatnonzero(slopes)
    if bends.any() or not rising.size:
        return None
    arguments = np.arange(PIECES << width_bits) + (first << width_bits)
    piece = int(rising[0])
    low, high = (first + n << width_bits for n in (piece, int(rising[-1]) + 1))
    high, slope = min(high, int(arguments[-1])), int(slopes[piece]) >> width_bits
    base = int(bases[piece]) - slope * (first + piece + (first + piece) % 2 << width_bits)
    line = ramp_factor(arguments.clip(low, high), np.array(slope), np.array(base))
    is_same = np.array_equal(line, gate_factors(width_bits, first, bases, slopes, bends))
    return (low, high, slope, base) if is_same else None


def gate_place(x: Array, multiplier: Array, width_bits: int, first: int) -> Array:
    place = shrink(x, multiplier) - (first << width_bits)
    return np.asarray(place.clip(0, (PIECES << width_bits) - 1))


def blend(near: Lanes, far: Lanes, weight: Lanes) -> Lanes:
    """`2^11` times the value that lies `weight / 2^11` of the way from `near` to `far`."""
    return (near << BLEND_BITS) + (far - near) * weight
