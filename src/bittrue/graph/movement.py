"""Operators that move codes and change none."""

import math
from dataclasses import dataclass

from bittrue.errors import require
from bittrue.graph.operator import CODES, Operator
from bittrue.graph.tensor import Shape


@dataclass(frozen=True, eq=False, kw_only=True)
class Reshape(Operator):
    """The same codes in row-major order, in the output's shape, of which one size may be free."""

    def check(self) -> None:
        self.require_types([CODES], (self.input.dtype,) if self.inputs else ())

    def bind(self, *shapes: Shape) -> Shape:
        if self.input.shape == self.output.shape:
            return shapes[0]  # only the channel axis changes
        count = math.prod(shapes[0])
        rest = count // math.prod(size or 1 for size in self.output.shape)
        shape = tuple(size or rest for size in self.output.shape)
        require(math.prod(shape) == count, f"it cannot reshape {shapes[0]} to {self.output.shape}")
        return shape
