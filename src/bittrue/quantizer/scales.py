"""Activations' scales and zero points, from their ranges."""

import numpy as np

from bittrue.arith import split_multiplier
from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.graph import Clamp, Quantization, Rescale
from bittrue.graph.tensor import CodeType
from bittrue.quantizer.statistics import E, Range

LEAST_SHARE = E(
    "SHARE", 1 / 16
)  # of the tensor's range; a channel below it may just not have been seen
HEADROOM = E("HEAD", 1.3)
SMALLEST_SCALE = 1e-30
LARGEST_MULTIPLIER = 2.0**22  # past this, any sum but zero saturates


def channel_ranges(
    seen: Array, widest: Array | float, spread: float, headroom: float, floor: float = LEAST_SHARE
) -> Array:
    """Move each channel's range toward the widest, since unseen samples will exceed it."""
    share = np.maximum(seen / np.maximum(widest, SMALLEST_SCALE), floor)
    return np.asarray(widest * np.minimum(share**spread * headroom, 1))


def headroom(samples: int) -> float:
    """The fewer the samples, the further a new one can lie past all of them."""
    return float(HEADROOM * max(1, 64 / samples) ** 0.25)


def activation_codes(
    seen: Range, dtype: CodeType, spread: float, samples: int, limits: tuple[float, float]
) -> Quantization:
    """`limits` are those of a clamp before it, past which no headroom is needed."""
    low, high = np.atleast_1d(seen.low), np.atleast_1d(seen.high)
    if not (high - low).any():
        high = np.ones_like(high)
    margin = 4 if dtype == "uint16" else max(1, 16 / samples) ** 0.125
    below, above = (
        np.minimum(
            margin * channel_ranges(side, side.max(), spread, headroom(samples)),
            max(limit, 0) or side.max(),
        )
        for side, limit in ((-low, -limits[0]), (high, limits[1]))
    )
    steps = code_range(dtype)[1]
    scale = np.maximum((below + above) / steps, SMALLEST_SCALE).astype(np.float32)
    zero_point = np.rint(below / scale).clip(0, steps).astype(np.int32)
    return Quantization(dtype, seen.axis, scale, zero_point)


def pixel_codes(mean: Array, deviation: Array, axis: int) -> tuple[Quantization, Array]:
    """Codes that are an image's own pixels, and what the zero points leave of the mean."""
    zero_point = np.rint(255 * mean)
    scale = (1 / (255 * deviation)).astype(np.float32)
    offset = (255 * mean - zero_point).astype(np.float32)
    return Quantization("uint8", axis, scale, zero_point.astype(np.int32)), offset


def sum_codes(unit: Array, axis: int) -> Quantization:
    return Quantization("int32", axis, unit.astype(np.float32), np.zeros(unit.size, np.int32))


def clamp_for(codes: Quantization, low: float = -np.inf, high: float = np.inf) -> Clamp:
    bounds = (
        np.rint(real / codes.scale.astype(np.float64)) + codes.zero_point for real in (low, high)
    )
    return Clamp(*(bound.clip(*code_range(codes.dtype)).astype(np.int32) for bound in bounds))


def rescale_for(ratio: Array) -> Rescale:
    return Rescale(
        *(part.astype(np.int32) for part in split_multiplier(np.minimum(ratio, LARGEST_MULTIPLIER)))
    )
