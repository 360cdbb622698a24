"""Following a tensor's channels through a change of shape."""

import math

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.importer.nodes import Shape


def carries_channels(before: Shape, old_axis: int, after: Shape, new_axis: int) -> bool:
    """Whether, after a reshape, each position along the new axis holds one old channel."""
    return source_channels(before, old_axis, after, new_axis) is not None


def source_channels(before: Shape, old_axis: int, after: Shape, new_axis: int) -> Array | None:
    """The old channel of each new one. Free sizes may only follow the channels."""
    old, new = before[: old_axis + 1], after[: new_axis + 1]
    if None in old or None in new:
        return None
    old_lines, new_lines = (math.prod(size or 1 for size in part) for part in (old, new))
    old_channels, new_channels = old[-1] or 1, new[-1] or 1
    split, left_over = divmod(new_lines, old_lines)  # the new lines that one old line becomes
    if old_channels == 1:
        return np.zeros(new_channels, np.int64)
    if left_over or new_channels % (split * old_channels):
        return None
    return np.arange(new_channels) // split % old_channels
