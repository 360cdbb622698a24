"""Maximum and mean over windows."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.arith.rounding import LONGEST_SHIFT
from bittrue.errors import Error, require
from bittrue.graph.operator import ACTIVATIONS, CODES, Clamp, Operator, Rescale, require_width
from bittrue.graph.taps import window_taps
from bittrue.graph.tensor import Shape
from bittrue.graph.window import Window

USUAL_COUNT = 2**20


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(Operator):
    window: Window | None  # None is the whole map

    def check(self) -> None:
        self.require_like_output(self.input)
        spatial = len(self.input.shape) - 2
        require(
            spatial in (1, 2) and self.input.axis == 1 and self.input.shape[0] == 1,
            "its input must be one sample with channels on axis 1, and one or two spatial axes",
        )
        require(self.window is None or self.window.rank == spatial, "its window has another rank")
        require(self.window is None or self.window.spacing is None, "its window cannot be spaced")

    def bind(self, *shapes: Shape) -> Shape:
        sizes = shapes[0][2:]
        if self.window is None:
            return (*shapes[0][:2], *[1] * len(sizes))
        return (*shapes[0][:2], *self.window.output_sizes(sizes))


@dataclass(frozen=True, eq=False, kw_only=True)
class MaxPool(Pool):
    """The greatest code. Padding is ignored; a window that holds nothing else gives code 0."""

    def check(self) -> None:
        self.require_types([ACTIVATIONS], (self.input.dtype,) if self.inputs else ())
        super().check()


@dataclass(frozen=True, eq=False, kw_only=True)
class AveragePool(Pool):
    """The sum of centred codes, rescaled by `mean_multiplier` for the window's count.

    The count is of the taps on the map, with those on its pads if `count_padding`; at least 1.
    """

    count_padding: bool
    rescale: Rescale
    clamp: Clamp
    accumulator_bits: int = 64  # a map too large for it is refused

    def check(self) -> None:
        self.require_types([ACTIVATIONS], CODES)
        super().check()
        self.rescale.check(self.output.channels)
        self.clamp.check(self.output)

    def count(self, shape: Shape) -> int:
        """The most codes in one sum."""
        return math.prod(shape[2:] if self.window is None else self.window.kernel)

    def counts(self, shape: Shape) -> Array:
        """What each output's sum is divided by."""
        if self.window is None:
            return np.array([self.count(shape)])
        counted = window_taps(np.ones(shape[2:], np.int64), self.window, self.count_padding)
        return reduce(np.add, counted).clip(1)

    def bind(self, *shapes: Shape) -> Shape:
        count = self.count(shapes[0])
        if count > USUAL_COUNT or not self._takes_usual_counts:
            self._prove(count)
        return super().bind(*shapes)

    @cached_property
    def _takes_usual_counts(self) -> bool:
        """A proof for one count holds for all below it, so most pools need only one."""
        try:
            self._prove(USUAL_COUNT)
        except Error:
            return False
        return True

    def _prove(self, count: int) -> None:
        sums = self.input.quantization.centred * count
        require_width("the sum", sums, min(self.accumulator_bits, 64))
        self.rescale.check_product(sums)
        longest = int(self.rescale.shift.max()) + count.bit_length() - 1
        require(longest <= LONGEST_SHIFT, f"its multiplier is too small for a mean of {count}")
