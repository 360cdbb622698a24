"""A layer's weights as codes, for a direct convolution or a Winograd tile.

Both work out what one unit of an output's sum is worth, at the finest, then round for any unit
that is no finer.
"""

from typing import Any, Protocol

import numpy as np

from bittrue.arith import Tile
from bittrue.arith.bounds import Interval
from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.arith.pairs import LARGEST_PAIRED_WEIGHT
from bittrue.arith.quads import LARGEST_REACH, fit_quads, quad_reach
from bittrue.arith.winograd import LARGEST_GAIN, SHRINK_BITS
from bittrue.graph import Convolution, Linear, Quantization, Winograd
from bittrue.graph.linear import (
    LARGEST_WEIGHT,
    grouped_range,
    shrunk_range,
    tap_sum_range,
    tile_sum_range,
    transformed_range,
)
from bittrue.importer.nodes import Conv
from bittrue.quantizer.feedback import round_nearest, round_with_feedback
from bittrue.quantizer.options import Options
from bittrue.quantizer.scales import SMALLEST_SCALE, reach
from bittrue.quantizer.statistics import TileStatistics, WindowStatistics, from_groups, in_groups

# A tile's rounding noise is amplified, so with enough samples it pays to leave it less headroom.
TILE_SAMPLES, TILE_REACHES = (16, 64), (1, 0.85)
QUAD_CODES = LARGEST_REACH - 2  # rounding may add to the largest quad
OUTPUT_CHUNK = 1 << 22  # weights at a time, to bound memory


class Weights(Protocol):
    operator: type[Linear]
    finest_unit: Array
    worst_sum: Array  # about the largest real value that the products can sum to
    is_given: bool  # whether that unit is a quantized model's own

    def round(self, unit: Array) -> tuple[dict[str, Any], Interval]:
        """The operator's own fields, and the range of its products' sum."""


class DirectWeights:
    operator: type[Linear] = Convolution

    def __init__(
        self,
        layer: Conv,
        source: Quantization,
        seen: WindowStatistics | None,
        options: Options,
        is_paired: bool,
        thin_order: Array | None,
    ) -> None:
        self._fields = {"groups": layer.groups, "thin_order": thin_order}
        self._layer, self._source, (outputs, inputs, *_) = layer, source, layer.weights.shape
        self._seen = seen if options.weight_rounding == "feedback" else None
        self._weights = _in_sets(layer.weights, layer.groups)
        self._steps = source.scale.reshape(layer.groups, 1, 1, inputs)
        sizes = (np.abs(self._weights[:, part] * self._steps) for part in self._parts())
        totals = np.concatenate([(size.max((2, 3)), size.sum((2, 3))) for size in sizes], 2)
        largest, summed = totals.reshape(2, -1).astype(np.float64)
        self.finest_unit: Array = largest / LARGEST_WEIGHT
        self.worst_sum: Array = summed * code_range(source.dtype)[1]
        self.is_given = layer.weight_scale is not None and np.ptp(source.scale) == 0
        if layer.weight_scale is not None and self.is_given:
            self.finest_unit, self._seen = layer.weight_scale * np.float64(source.scale[0]), None
        is_depthwise = 1 < layer.groups == outputs and inputs == 1
        takes_bytes = source.dtype == "uint8" and not is_depthwise
        self._fits_quads = options.fits_quads and takes_bytes and self._seen is not None
        if self._fits_quads:
            runs = (self._runs(self._weights[:, part] * self._steps) for part in self._parts())
            reach = np.concatenate([quad_reach(part).max(2) for part in runs], 1)
            self.finest_unit = reach.ravel().astype(np.float64) / QUAD_CODES
        self._largest = LARGEST_PAIRED_WEIGHT if is_paired else LARGEST_WEIGHT
        if is_paired:
            self.finest_unit = largest / self._largest

    def _runs(self, weights: Array) -> Array:
        """[group, output, kernel row, tap and input], as a back end reads them."""
        return weights.reshape(*weights.shape[:2], self._layer.window.planar().kernel[0], -1)

    def _parts(self) -> list[slice]:
        count = max(OUTPUT_CHUNK // self._weights[:, 0].size, 1)
        return [slice(first, first + count) for first in range(0, self._weights.shape[1], count)]

    def round(self, unit: Array) -> tuple[dict[str, Any], Interval]:
        units = unit.astype(np.float32).reshape(self._layer.groups, -1, 1, 1)
        codes = np.empty(self._layer.weights.shape, np.int8)
        sets = _in_sets(codes, self._layer.groups)
        for part in self._parts():
            sets[:, part] = self._round(self._weights[:, part], units[:, part])
        return {"weights": codes, **self._fields}, grouped_range(codes, self._source.centred)

    def _round(self, weights: Array, units: Array) -> Array:
        seen, (sets, outputs, taps, channels) = self._seen, weights.shape
        steps = weights * self._steps
        steps /= units
        if seen is None:
            return round_nearest(steps, -128 if self.is_given else -LARGEST_WEIGHT)
        sizes = seen.grouped(np.broadcast_to(self._steps[:, 0], (sets, taps, channels)))
        codes = round_with_feedback(
            seen.grouped(steps), seen.moments, sizes, seen.moments.rows, self._largest
        )
        codes = from_groups(codes.reshape(seen.groups, sets, outputs, -1), taps, channels)
        return fit_quads(self._runs(codes)).reshape(codes.shape) if self._fits_quads else codes


class WinogradWeights:
    operator: type[Linear] = Winograd
    is_given = False

    def __init__(
        self,
        weights: Array,
        source: Quantization,
        seen: TileStatistics,
        options: Options,
    ) -> None:
        self._tile, self._seen, self._options = seen.tile, seen, options
        self._per_tap = options.winograd_scales == "tap"
        # Rare peaks may be clipped, but never those that most samples reach.
        share = np.interp(seen.peaks.samples, TILE_SAMPLES, TILE_REACHES)
        limits = np.maximum(reach(seen.peaks) * share, seen.peaks.mean)
        if seen.histogram and options.tile_strategy:
            limits[:] = seen.histogram.limits(options.tile_strategy, self._per_tap)[:, None]
        wanted = np.maximum(limits / 127, SMALLEST_SCALE)
        scale = source.scale.astype(np.float64) * 2**SHRINK_BITS
        self._shrink = np.floor(scale / wanted).clip(1, 2**SHRINK_BITS - 1).astype(np.int16)
        self._step = (scale / self._shrink).astype(np.float32)  # of a shrunk code: [tap, input]
        self._shrunk = shrunk_range(transformed_range(seen.tile, source.centred), self._shrink)
        self._weights = _transform(weights, seen.tile)  # [tap, output, input]
        by_set = self._weights.reshape(seen.tile.taps, seen.sets, -1, weights.shape[1])
        by_set *= self._step.reshape(seen.tile.taps, seen.sets, 1, -1)
        if options.fits_quads:
            largest, codes = quad_reach(self._weights), QUAD_CODES
        else:
            largest = np.maximum(self._weights.max(2), -self._weights.min(2))
            codes = LARGEST_WEIGHT
        self._tap_unit = largest.astype(np.float64) / codes
        if not self._per_tap:
            self._tap_unit[:] = self._tap_unit.max()
        # The largest gains that the worst sum allows, as far as it is known before rounding.
        spans: Array = np.array([np.abs(tap).sum(1) for tap in self._weights], np.float64) * 128
        self.worst_sum: Array = tile_sum_range(seen.tile, Interval(-spans, spans)).magnitude
        worst = self.worst_sum * 1.02 / options.largest_sum()
        self.finest_unit: Array = np.maximum(
            self._tap_unit.max(0) / (LARGEST_GAIN if self._per_tap else 1), worst
        )

    def round(self, unit: Array) -> tuple[dict[str, Any], Interval]:
        seen = self._seen
        gain = np.ceil(self._tap_unit / unit * (1 - 1e-9)).clip(1, LARGEST_GAIN).astype(np.int32)
        steps = self._weights / (gain * unit).astype(np.float32)[:, :, None]
        if self._options.weight_rounding == "nearest":
            codes = round_nearest(steps)
        else:
            sets, channels = seen.tile.taps * seen.sets, steps.shape[2]
            steps = in_groups(steps.reshape(sets, -1, 1, channels), seen.groups, seen.size)
            sizes = in_groups(self._step.reshape(sets, 1, channels), seen.groups, seen.size)
            codes = round_with_feedback(
                steps.reshape(seen.groups * sets, -1, seen.size),
                seen.moments,
                sizes.reshape(-1, seen.size),
                seen.moments.rows,
            )
            codes = from_groups(codes.reshape(steps.shape), 1, channels).reshape(
                self._weights.shape
            )
            codes = fit_quads(codes) if self._options.fits_quads else codes
        fields = {
            "tile": self._tile,
            "groups": seen.sets,
            "weights": np.ascontiguousarray(codes),
            "shrink": self._shrink,
            "gain": gain,
        }
        return fields, tile_sum_range(self._tile, tap_sum_range(codes, self._shrunk) * gain)


def _in_sets(weights: Array, groups: int) -> Array:
    """As [group, output, tap, input]."""
    return weights.reshape(groups, len(weights) // groups, weights.shape[1], -1).swapaxes(2, 3)


def _transform(weights: Array, tile: Tile) -> Array:
    matrix = np.kron(tile.weight_matrix(), tile.weight_matrix()).astype(np.float32)
    return np.asarray(matrix @ weights.reshape(-1, 9).T).reshape(tile.taps, *weights.shape[:2])
