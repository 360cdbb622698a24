"""Operators that follow a rule along each axis."""

from dataclasses import dataclass

import msgspec
import numpy as np

from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import BLEND_BITS
from bittrue.errors import require
from bittrue.graph.indexing import LONGEST_AXIS, Rule, Sampling
from bittrue.graph.operator import ACTIVATIONS, CODES, Operator
from bittrue.graph.tensor import Shape, require_array


@dataclass(frozen=True, eq=False, kw_only=True)
class Resampling(Operator):
    """A second input is read for its shape alone: it gives the sizes that the rules leave open."""

    def check_inputs(self, allowed: tuple[str, ...]) -> None:
        like = [(tensor.dtype,) for tensor in self.inputs[1:2]]
        self.require_types([allowed, *like], (self.input.dtype,) if self.inputs else ())
        ranks = {len(tensor.shape) for tensor in self.inputs + self.outputs}
        require(len(ranks) == 1 and self.input.axis == self.output.axis, "it must keep its axes")


def _sized(rule: Sampling, size: int) -> Sampling:
    return msgspec.structs.replace(rule, size=size) if rule.size is rule.scale is None else rule


@dataclass(frozen=True, eq=False, kw_only=True)
class Select(Resampling):
    """Each output code is one input code, or where a rule pads, the output channel's `fill`."""

    rules: tuple[Rule, ...]
    fill: Array

    def check(self) -> None:
        self.check_inputs(CODES)
        require(len(self.rules) == len(self.input.shape), "it needs a rule for each axis")
        require_array(
            "the fill", self.fill, "int32", (self.output.channels,), *code_range(self.output.dtype)
        )

    def positions(self, *shapes: Shape) -> list[Array]:
        require(max(shapes[0]) <= LONGEST_AXIS, f"an axis of {shapes[0]} is longer than 2^24")
        return [
            (_sized(rule, like) if isinstance(rule, Sampling) else rule).positions(size)
            for rule, size, like in zip(self.rules, shapes[0], shapes[-1], strict=True)
        ]

    def bind(self, *shapes: Shape) -> Shape:
        return tuple(map(len, self.positions(*shapes)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Interpolate(Resampling):
    """Linear resizing: codes are blended along both axes with 11-bit weights, and rounded once."""

    rules: tuple[Sampling, ...]

    def check(self) -> None:
        self.check_inputs(ACTIVATIONS)
        self.require_like_output(self.input)
        shape = self.input.shape
        fits = len(self.rules) == len(shape) - 2 in (1, 2) and self.input.axis == 1 == shape[0]
        require(fits, "it resizes the one or two spatial axes of one sample")

    def neighbours(self, *shapes: Shape) -> list[tuple[Array, Array, Array]]:
        """For each axis: the positions on either side of each output, and the second's weight."""
        found = []
        for rule, size, like in zip(self.rules, shapes[0][2:], shapes[-1][2:], strict=True):
            centres = _sized(rule, like).centres(size).clip(0, size - 1)
            near = np.floor(centres).astype(np.int64)
            weight = np.rint((centres - near) * 2**BLEND_BITS).astype(np.int64)
            found.append((near, np.minimum(near + 1, size - 1), weight))
        return found

    def bind(self, *shapes: Shape) -> Shape:
        return (*shapes[0][:2], *(len(near) for near, _, _ in self.neighbours(*shapes)))
