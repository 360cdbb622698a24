"""Any smooth function of one value, as straight pieces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import PIECES, piece_of
from bittrue.errors import require
from bittrue.graph.operator import CODES, INT32, Clamp, Operator, Rescale, require_width
from bittrue.graph.tensor import require_array


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Operator):
    """`base[i] + slope[i] * t` for the piece `i` that the centred code `t` lies in; then rescale.

    A piece is `2^width_bits` codes wide. Piece 0 starts `first` pieces from zero, and the outer
    two go on for ever. There is one row of pieces, or one for each channel.
    """

    width_bits: int
    first: int
    slopes: Array
    bases: Array
    rescale: Rescale
    clamp: Clamp

    def pieces(self, centred: Array) -> Array:
        return np.asarray(piece_of(centred, self.width_bits, self.first))

    @cached_property
    def sums(self) -> Interval:
        """A straight piece is at its extremes at its ends."""
        codes = self.input.quantization.centred
        knots = (self.first + np.arange(1, PIECES)) << self.width_bits
        low, high = int(codes.low.min()), int(codes.high.max())
        ends = np.concatenate([knots - 1, knots, [low, high]]).clip(low, high)
        values = self.bases[:, self.pieces(ends)] + self.slopes[:, self.pieces(ends)] * ends
        extremes = (
            np.broadcast_to(v, self.output.channels) for v in (values.min(1), values.max(1))
        )
        return Interval(*extremes)

    def check(self) -> None:
        self.require_types([("uint16",)], CODES)
        self.require_like_output(self.input)
        require(
            0 <= self.width_bits <= 16 and abs(self.first) <= 2**14, "its pieces are out of range"
        )
        shape = (1 if self.slopes.size == PIECES else self.output.channels, PIECES)
        require_array("slopes", self.slopes, "int32", shape, *INT32)
        require_array("bases", self.bases, "int32", shape, *INT32)
        self.rescale.check(self.output.channels)
        self.clamp.check(self.output)
        require_width("a piece's value", self.sums, 32)
