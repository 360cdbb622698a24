"""Activations' scales and zero points, from their ranges."""

import numpy as np

from bittrue.arith import quantize, split_multiplier
from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.graph import Clamp, Quantization, Rescale
from bittrue.graph.tensor import CodeType
from bittrue.importer.nodes import GivenCodes
from bittrue.quantizer.statistics import Peaks, Range

NEGLIGIBLE = 0.05  # of the mean peak; what lies below it adds no doubt
USUAL_RARITY = 0.6
HALF_TRUSTED_DOUBT = 0.4
LEAST_HEADROOM = 1.15
HEADROOM_A_DOUBT = 1.5
STRONG_CHANNEL = 0.97  # a quantile; the very widest is often an outlier
LEAST_SHARE = 1 / 32  # of a strong channel's range, for one that was hardly ever active
WIDE_HEADROOM = 4  # 16 bits have two to spare
SMALLEST_SCALE = 1e-30
LARGEST_MULTIPLIER = 2.0**22  # past this, any sum but zero saturates


def reach(peaks: Peaks, per_channel: bool = True) -> Array:
    """The largest value that each channel (the last axis) should be able to hold.

    Clipping costs far more than a coarser step. A layer's peaks are in doubt as far as two halves
    of the samples disagree about them, and a channel's the more so the rarer its own peak was.
    With doubt it gets more headroom, and moves toward the range of the layer's strong channels.
    """
    seen = np.maximum(peaks.greatest, SMALLEST_SCALE)
    widest = seen.max(-1, keepdims=True)
    if not per_channel:
        return np.asarray(np.broadcast_to(widest, seen.shape))
    even, odd = (half + NEGLIGIBLE * seen.mean(-1, keepdims=True) for half in peaks.halves)
    rarity = 1 - peaks.mean / seen * (1 - 1 / peaks.samples)  # one sample shows nothing as usual
    doubt = np.sqrt(np.mean(np.log(even / odd) ** 2)) * rarity / USUAL_RARITY
    trust = 1 / (1 + (doubt / HALF_TRUSTED_DOUBT) ** 2)
    strong = np.quantile(seen, STRONG_CHANNEL, axis=-1, keepdims=True)
    own = np.maximum(seen, strong * LEAST_SHARE * rarity**8)
    own = np.maximum(own, own**trust * strong ** (1 - trust))
    return np.asarray(np.minimum(own * (LEAST_HEADROOM + HEADROOM_A_DOUBT * doubt), widest))


def activation_codes(
    seen: Range, dtype: CodeType, per_channel: bool, limits: tuple[float, float]
) -> Quantization:
    """`limits` are those of a clamp before it, past which no headroom is needed."""
    margin = WIDE_HEADROOM if dtype == "uint16" else 1
    below, above = (
        np.minimum(margin * reach(peaks, per_channel), max(limit, peaks.greatest.max()))
        for peaks, limit in ((seen.below, -limits[0]), (seen.above, limits[1]))
    )
    if seen.width == 0:
        above = np.ones_like(above)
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


def given_codes(given: GivenCodes, axis: int, channels: int) -> Quantization:
    scale, zero_point = np.resize(given.scale, channels), np.resize(given.zero_point, channels)
    return Quantization("uint8" if given.bits == 8 else "uint16", axis, scale, zero_point)


def constant_codes(values: Array, axis: int) -> tuple[Quantization, Array]:
    """16 bits that span each channel's values."""
    planes = np.moveaxis(values, axis, -1)
    low, high = (
        extreme(planes.reshape(-1, planes.shape[-1]), 0, initial=0) for extreme in (np.min, np.max)
    )
    scale = np.where(high > low, np.maximum((high - low) / 65534, SMALLEST_SCALE), 1).astype(
        np.float32
    )
    zero_point = np.rint(-low / scale).astype(np.int32)
    codes = quantize(planes, scale, zero_point, np.uint16)
    return Quantization("uint16", axis, scale, zero_point), np.moveaxis(codes, -1, axis)


def carried(codes: Quantization, axis: int, channels: Array) -> Quantization:
    """The same meaning for these channels, in this order, along another axis."""
    return Quantization(codes.dtype, axis, codes.scale[channels], codes.zero_point[channels])


def same_codes(a: Quantization, b: Quantization) -> bool:
    alike = (a.dtype, a.axis) == (b.dtype, b.axis) and np.array_equal(a.scale, b.scale)
    return alike and np.array_equal(a.zero_point, b.zero_point)


def clamp_for(
    codes: Quantization, low: Array | float = -np.inf, high: Array | float = np.inf
) -> Clamp:
    bounds = (
        np.rint(real / codes.scale.astype(np.float64)) + codes.zero_point for real in (low, high)
    )
    return Clamp(*(bound.clip(*code_range(codes.dtype)).astype(np.int32) for bound in bounds))


def rescale_for(ratio: Array) -> Rescale:
    return Rescale(
        *(part.astype(np.int32) for part in split_multiplier(np.minimum(ratio, LARGEST_MULTIPLIER)))
    )
