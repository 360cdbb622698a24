"""Any smooth function of one value, as pieces of parabolas."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import DROPPED_BITS, LARGEST_ARGUMENT, PIECES
from bittrue.errors import require
from bittrue.graph.operator import CODES, INT32, Clamp, Operator, Rescale, require_width
from bittrue.graph.tensor import require_array


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Operator):
    """`arith.pieces.parabola` of the input, saturated at ±2^20, by its piece; then a rescale.

    A piece is `2^width_bits` codes wide. Piece 0 starts `first` pieces from zero, and the outer
    two go on for ever. There is one row of pieces, or one for each channel.
    """

    width_bits: int
    first: int
    bend_shift: int
    bases: Array
    slopes: Array
    bends: Array
    rescale: Rescale
    clamp: Clamp

    @cached_property
    def stages(self) -> dict[str, Interval]:
        """The range of each value on the way, for each row and piece."""
        knots = (self.first + np.arange(PIECES + 1)) << self.width_bits
        knots[[0, -1]] = -LARGEST_ARGUMENT, LARGEST_ARGUMENT
        knots = knots.clip(-LARGEST_ARGUMENT, LARGEST_ARGUMENT)
        argument = Interval(knots[:-1], knots[1:])
        bent = argument * self.bends
        product = ((bent >> self.bend_shift) + self.slopes).times(argument)
        return {"bent": bent, "product": product, "value": product + self.bases}

    @cached_property
    def sums(self) -> Interval:
        values = self.stages["value"] >> DROPPED_BITS
        ends = values.low.min(1), values.high.max(1)
        return Interval(*(np.broadcast_to(end, self.output.channels) for end in ends))

    def check(self) -> None:
        self.require_types([("int32",)], CODES)
        self.require_like_output(self.input)
        in_range = (
            0 <= self.width_bits <= 24 and -PIECES <= self.first <= 0 <= self.bend_shift <= 31
        )
        require(in_range, "its pieces are out of range")
        shape = (1 if self.slopes.size == PIECES else self.output.channels, PIECES)
        for name in ("bases", "slopes", "bends"):
            require_array(name, getattr(self, name), "int32", shape, *INT32)
        self.rescale.check(self.output.channels)
        self.clamp.check(self.output)
        for stage, values in self.stages.items():
            require_width(f"stage {stage!r}", values, 32)
