"""An activation that is its input times a bounded factor, as SiLU, HardSwish and GELU are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import GATE_SHIFTS, PIECES, WIDEST_GATE_PIECE, WORD, gate_factors
from bittrue.errors import require
from bittrue.graph.operator import ACTIVATIONS, Clamp, Operator, Rescale
from bittrue.graph.tensor import require_array


@dataclass(frozen=True, eq=False, kw_only=True)
class Gate(Operator):
    """`clamp(round(x * factor / 2^shift) + zero_point)`, where x is the input saturated to int16.

    `shrink` brings each channel's x to one scale, on which the factor is 32 parabolas. They lie as
    a table's do, but the factor is constant beyond them. It is odd, so the rounding meets no tie.
    """

    shrink: Array  # Q15
    width_bits: int
    first: int
    bases: Array
    slopes: Array
    bends: Array
    shift: Array
    clamp: Clamp

    @cached_property
    def factors(self) -> Array:
        return gate_factors(self.width_bits, self.first, self.bases, self.slopes, self.bends)

    @cached_property
    def sums(self) -> Interval:
        x = Interval(*(np.full(self.output.channels, end) for end in WORD))
        return x.times(Interval(self.factors.min(), self.factors.max()))

    @cached_property
    def rescale(self) -> Rescale:
        return Rescale(np.ones_like(self.shift), self.shift)

    def check(self) -> None:
        self.require_types([("int32",)], ACTIVATIONS)
        self.require_like_output(self.input)
        in_range = 0 <= self.width_bits <= WIDEST_GATE_PIECE and -PIECES <= self.first <= 0
        require(in_range, "its pieces are out of range")
        channels = (self.output.channels,)
        require_array("shrink multipliers", self.shrink, "int16", channels, 0, WORD[1])
        require_array("shifts", self.shift, "int32", channels, *GATE_SHIFTS)
        for name in ("bases", "slopes", "bends"):
            require_array(name, getattr(self, name), "int16", (PIECES,), *WORD)
        steepest = np.abs(self.slopes.astype(np.int64)) + np.abs(self.bends.astype(np.int64))
        require(steepest.max() <= WORD[1], "a piece's slope may not fit 16 bits")
        require(np.abs(self.factors).max() <= WORD[1], "its factor does not fit 16 bits")
        self.clamp.check(self.output)
