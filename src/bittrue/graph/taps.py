"""Which values of a map each window and each Winograd tile covers."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.arith.winograd import Tile
from bittrue.graph.window import Window


def padded_map(values: Array, window: Window, first_axis: int, pad_value: int = 0) -> Array:
    """The map as a window sees it: spread apart, padded, and cut where a pad is negative."""
    lead, last = (slice(None),) * first_axis, first_axis + window.rank
    sizes = values.shape[first_axis:last]
    pads = window.padding(sizes)
    if window.spacing is not None:
        shape = (*values.shape[:first_axis], *window.spaced(sizes), *values.shape[last:])
        spread = np.zeros(shape, values.dtype)
        spread[lead + tuple(slice(None, None, step) for step in window.spacing)] = values
        values = spread
    added = np.zeros((values.ndim, 2), int)
    added[first_axis:last] = np.maximum(np.reshape(pads, (-1, 2)), 0)
    kept = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in pads)
    return np.pad(values, added, constant_values=pad_value)[lead + kept]


def window_taps(values: Array, window: Window, pad_value: int = 0) -> Iterator[Array]:
    """For each kernel position in row-major order, the value under it at every output.

    The window slides over the last axes. What overhangs the pads is zero.
    """
    sizes = values.shape[values.ndim - window.rank :]
    counts, lead = window.output_sizes(sizes), [(0, 0)] * (values.ndim - window.rank)
    padded = padded_map(values, window, len(lead), pad_value)
    if window.ceil_mode:
        padded = np.pad(padded, [*lead, *((0, stride - 1) for stride in window.strides)])
    for tap in product(*map(range, window.kernel)):
        axes = zip(tap, window.dilations, window.strides, counts, strict=True)
        cuts = [slice(k * d, k * d + (n - 1) * s + 1, s) for k, d, s, n in axes]
        yield padded[tuple([slice(None)] * len(lead) + cuts)]


def tile_window(window: Window, sizes: tuple[int, ...], tile: Tile) -> Window:
    """The window that slides over a 3x3 layer's tiles, padded for the last ones' overhang."""
    span, side = tile.span, tile.span + 2
    axes = zip(window.padding(sizes), window.output_sizes(sizes), strict=True)
    pads = tuple((before, after + -count % span) for (before, after), count in axes)
    return Window((side, side), (span, span), (1, 1), pads)


def tile_patches(values: Array, window: Window, tile: Tile) -> list[list[Array]]:
    """For each position in a tile's input, the value there in every tile; zero off the map."""
    side = tile.span + 2
    taps = list(window_taps(values, tile_window(window, values.shape[-2:], tile)))
    return [taps[first : first + side] for first in range(0, side * side, side)]
