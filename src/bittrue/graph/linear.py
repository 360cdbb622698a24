"""Convolutions and dense layers, with the proof that their sums fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bittrue.arith import winograd
from bittrue.arith.bounds import Interval, dot_range
from bittrue.arith.lanes import Array
from bittrue.arith.winograd import Tile
from bittrue.errors import Error, require
from bittrue.graph.operator import (
    ACTIVATIONS,
    CODES,
    INT32,
    Clamp,
    Operator,
    Rescale,
    require_width,
)
from bittrue.graph.tensor import Shape, Tensor, require_array
from bittrue.graph.window import Window

LARGEST_WEIGHT = 127  # only a model that was already quantized has -128
LONGEST_SUM = 2**24  # products; keeps every bound exact in float64
THIN_GROUP = 64  # channels, among which `thin_order` may move one


@dataclass(frozen=True, eq=False, kw_only=True)
class Linear(Operator):
    """`clamp(round((products + bias + K * residual) * M / 2^s) + zero_point)`, on centred codes.

    A second input is the residual, and `residual_gain` is its `K`.
    """

    window: Window
    weights: Array
    bias: Array
    residual_gain: Array | None = None
    rescale: Rescale
    clamp: Clamp
    groups: int = 1

    @property
    def residual(self) -> Tensor | None:
        return self.inputs[1] if self.residual_gain is not None else None

    @property
    def accumulator_bits(self) -> int:
        """Sums of 16-bit inputs are two byte planes of 32 bits, joined in 64."""
        return 32 if self.input.dtype == "uint8" else 64

    @cached_property
    def sums(self) -> Interval:
        """Each output channel's range before the rescale."""
        total = self.products() + self.bias
        if self.residual is not None and self.residual_gain is not None:
            total += self.residual.quantization.centred * self.residual_gain
        return total

    def products(self) -> Interval:
        """Check the weights, and give the range of all that they add to a sum."""
        raise NotImplementedError

    def check(self) -> None:
        self.require_types([ACTIVATIONS] * (1 if self.residual_gain is None else 2), CODES)
        rank, channels = len(self.input.shape), self.output.channels
        spatial = self.window.rank
        require(
            (rank, self.input.shape[0]) == (2 + spatial, 1) or not spatial,
            f"its input must be one sample with {spatial} spatial axes",
        )
        axis = 1 if spatial else rank - 1
        require(self.input.axis == self.output.axis == axis, f"its channels must be on axis {axis}")
        require(
            self.groups >= 1 and self.input.channels % self.groups == channels % self.groups == 0,
            f"it cannot have {self.groups} groups",
        )
        require_array("the bias", self.bias, "int32", (channels,), *INT32)
        if self.residual is not None and self.residual_gain is not None:
            self.require_like_output(self.residual)
            require_array("residual gains", self.residual_gain, "int32", (channels,), 1, INT32[1])
        self.rescale.check(channels)
        self.clamp.check(self.output)
        require_width("the accumulator", self.sums, self.accumulator_bits)
        self.rescale.check_product(self.sums)

    def bind(self, *shapes: Shape) -> Shape:
        source, channels = shapes[0], self.output.channels
        shape = (*source[:-1], channels)
        if self.window.rank:
            shape = (1, channels, *self.window.output_sizes(source[2:]))
        if shapes[1:] and shapes[1] != shape:
            raise Error(f"it cannot add {shapes[1]} to {shape}")
        return shape

    def require_weights(self, shape: Shape) -> None:
        require_array("weights", self.weights, "int8", shape, -LARGEST_WEIGHT - 1, LARGEST_WEIGHT)
        require(self.weights.size // self.output.channels <= LONGEST_SUM, "its sums are too long")


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution(Linear):
    """Weights are [outputs, inputs / groups, *kernel]. With no kernel axes, it is a dense layer.

    `thin_order` changes no value. It says that most inputs are zero, and lists the channels so
    that those which are zero together are neighbours.
    """

    thin_order: Array | None = None

    def check(self) -> None:
        super().check()
        if self.thin_order is not None:
            order, channels = self.thin_order, np.arange(self.input.channels)
            require_array("the thin order", order, "int32", channels.shape, 0, channels.size - 1)
            stays = np.array_equal(order // THIN_GROUP, channels // THIN_GROUP)
            require(
                stays and np.array_equal(np.sort(order), channels),
                f"the thin order must list each channel once, within its group of {THIN_GROUP}",
            )
            is_plain = self.groups == 1 and self.window.spacing is None
            require(
                is_plain and not self.input.quantization.zero_point.any(),
                "a thin layer has no groups, spacing or input zero points",
            )

    @property
    def is_depthwise(self) -> bool:
        return 1 < self.groups == self.input.channels == self.output.channels

    def products(self) -> Interval:
        inputs, outputs = self.input.channels // self.groups, self.output.channels
        self.require_weights((outputs, inputs, *self.window.kernel))
        if self.input.dtype == "uint16":
            require_width("a byte plane's sum", dot_range(self.weights, BYTE), 32)
        return grouped_range(self.weights, self.input.quantization.centred)


def grouped_range(weights: Array, operand: Interval) -> Interval:
    """`dot_range` for a convolution's weights, which may be in groups."""
    groups = operand.low.size // weights.shape[1]
    if groups <= 1:
        return dot_range(weights, operand)
    ends = (
        np.repeat(end.reshape(groups, -1), len(weights) // groups, 0)
        for end in (operand.low, operand.high)
    )
    terms = Interval(*(end[:, :, None] for end in ends)) * weights.reshape(*weights.shape[:2], -1)
    return Interval(terms.low.sum((1, 2)), terms.high.sum((1, 2)))


BYTE = Interval.of_codes(np.uint8, 0)


def suits_winograd(window: Window) -> bool:
    steps = window.strides, window.dilations, window.spacing
    return window.kernel == (3, 3) and steps == ((1, 1), (1, 1), None)


def transformed_range(tile: Tile, centred: Interval) -> Interval:
    """The range of `Bᵀ x B`, as [tap, channel]."""
    size = tile.span + 2
    grid = winograd.transform(tile.input_matrix, [[centred] * size] * size)
    return _stack([value for row in grid for value in row])


def shrunk_range(transformed: Interval, shrink: Array) -> Interval:
    shrunk: Interval = winograd.shrink(transformed, shrink).clip(-128, 127)
    return shrunk


def tap_sum_range(weights: Array, shrunk: Interval) -> Interval:
    """The range of each tap's products, as [tap, output]."""
    taps = zip(weights, shrunk.low, shrunk.high, strict=True)
    return _stack([grouped_range(tap[:, :, None], Interval(low, high)) for tap, low, high in taps])


def tile_sum_range(tile: Tile, gained: Interval) -> Interval:
    """The range of `Aᵀ · A` over all of a tile's positions, for each output."""
    taps = [Interval(low, high) for low, high in zip(gained.low, gained.high, strict=True)]
    grid = [taps[first : first + tile.side] for first in range(0, tile.taps, tile.side)]
    sums = _stack([value for row in winograd.transform(tile.output_matrix, grid) for value in row])
    return Interval(sums.low.min(0), sums.high.max(0))


def _stack(parts: list[Interval]) -> Interval:
    return Interval(np.stack([part.low for part in parts]), np.stack([part.high for part in parts]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Winograd(Linear):
    """A 3x3 convolution in the transformed domain. Weights are [tap, outputs, inputs / groups].

    Tiles start at output (0, 0). All that lies outside the map is the zero point.
    """

    tile: Tile
    shrink: Array  # [tap, inputs], Q15
    gain: Array  # [tap, outputs]

    @cached_property
    def stages(self) -> dict[str, Interval]:
        """The range of each value on the way to the products' sum."""
        transformed = transformed_range(self.tile, self.input.quantization.centred)
        shrunk = shrunk_range(transformed, self.shrink)
        tap_sums = tap_sum_range(self.weights, shrunk)
        gained = tap_sums * self.gain
        return {
            "transformed": transformed,
            "shrunk": shrunk,
            "tap_sums": tap_sums,
            "gained": gained,
            "products": tile_sum_range(self.tile, gained),
        }

    def products(self) -> Interval:
        taps, inputs, outputs = self.tile.taps, self.input.channels, self.output.channels
        require(suits_winograd(self.window), "Winograd needs a 3x3 window of stride 1")
        require(self.input.dtype == "uint8", "Winograd needs an 8-bit input")
        self.require_weights((taps, outputs, inputs // self.groups))
        require_array("shrink multipliers", self.shrink, "int16", (taps, inputs), 0, 2**15 - 1)
        require_array("gains", self.gain, "int32", (taps, outputs), 1, winograd.LARGEST_GAIN)
        for stage, values in self.stages.items():
            require_width(f"stage {stage!r}", values, 16 if stage == "transformed" else 32)
        return self.stages["products"]
