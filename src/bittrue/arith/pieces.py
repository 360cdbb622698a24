"""Curves between known values: a table's parabolas, and a resized map's straight lines."""

from bittrue.arith.lanes import Lanes

PIECES = 32  # two AVX-512 registers hold that many slopes
ARGUMENT_BITS = 21  # channels that share a table can differ a thousandfold in size
LARGEST_ARGUMENT = 1 << (ARGUMENT_BITS - 1)
DROPPED_BITS = 7  # what is left of a piece's value is also a float32
BLEND_BITS = 11  # two such weights and an 8-bit code multiply within 32 bits


def piece_of(argument: Lanes, width_bits: Lanes, first: Lanes) -> Lanes:
    """Which piece of a table an argument lies in."""
    return ((argument >> width_bits) - first).clip(0, PIECES - 1)


def parabola(argument: Lanes, base: Lanes, slope: Lanes, bend: Lanes, bend_shift: Lanes) -> Lanes:
    """One piece's value, in 32-bit steps that round down."""
    return (base + (slope + ((bend * argument) >> bend_shift)) * argument) >> DROPPED_BITS


def blend(near: Lanes, far: Lanes, weight: Lanes) -> Lanes:
    """`2^11` times the value that lies `weight / 2^11` of the way from `near` to `far`."""
    return (near << BLEND_BITS) + (far - near) * weight
