"""Straight lines between values: a table's pieces, and a resized map's weights."""

from bittrue.arith.lanes import Lanes

PIECES = 32  # two AVX-512 registers hold that many slopes
BLEND_BITS = 11  # two such weights and an 8-bit code multiply within 32 bits


def piece_of(centred: Lanes, width_bits: Lanes, first: Lanes) -> Lanes:
    """Which piece of a table a centred code lies in."""
    return ((centred >> width_bits) - first).clip(0, PIECES - 1)


def blend(near: Lanes, far: Lanes, weight: Lanes) -> Lanes:
    """`2^11` times the value that lies `weight / 2^11` of the way from `near` to `far`."""
    return (near << BLEND_BITS) + (far - near) * weight
