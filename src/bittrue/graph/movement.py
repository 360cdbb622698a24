"""Operators that move codes and change none."""

import math
from dataclasses import dataclass

from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph.operator import CODES, Operator
from bittrue.graph.tensor import Shape


@dataclass(frozen=True, eq=False, kw_only=True)
class Reshape(Operator):
    """The same codes in row-major order, in the output's shape.

    One free size there is all that is left. Several are the input's free sizes, in their order.
    """

    def check(self) -> None:
        self.require_types([CODES], (self.input.dtype,) if self.inputs else ())

    def bind(self, *shapes: Shape) -> Shape:
        count, wanted = math.prod(shapes[0]), self.output.shape
        free = [count // math.prod(size or 1 for size in wanted)]
        if wanted.count(None) > 1:
            free = [
                n for n, declared in zip(shapes[0], self.input.shape, strict=True) if not declared
            ]
        shape = tuple(size or (free.pop(0) if free else 0) for size in wanted)
        require(math.prod(shape) == count, f"it cannot reshape {shapes[0]} to {self.output.shape}")
        return shape


@dataclass(frozen=True, eq=False, kw_only=True)
class Transpose(Operator):
    """The channels' axis moves with the others."""

    order: tuple[int, ...]

    def check(self) -> None:
        self.require_types([CODES], (self.input.dtype,) if self.inputs else ())
        axes = list(range(len(self.input.shape)))
        require(
            sorted(self.order) == axes and len(self.output.shape) == len(axes), "its order is wrong"
        )
        require(self.order[self.output.axis] == self.input.axis, "it must carry the channels along")

    def bind(self, *shapes: Shape) -> Shape:
        return tuple(shapes[0][axis] for axis in self.order)


@dataclass(frozen=True, eq=False, kw_only=True)
class Concat(Operator):
    axis: int

    def check(self) -> None:
        require(self.inputs, "it has no input")
        self.require_types([(self.output.dtype,)] * len(self.inputs), CODES)
        layouts = {(len(tensor.shape), tensor.axis) for tensor in self.inputs + self.outputs}
        fits = len(layouts) == 1 and 0 <= self.axis < len(self.output.shape)
        require(fits, "its tensors need one rank, one channel axis, and the axis that it joins")

    def bind(self, *shapes: Shape) -> Shape:
        around = {(shape[: self.axis], shape[self.axis + 1 :]) for shape in shapes}
        require(len(around) == 1, f"it cannot join shapes {shapes} along axis {self.axis}")
        before, after = around.pop()
        return (*before, sum(shape[self.axis] for shape in shapes), *after)


@dataclass(frozen=True, eq=False, kw_only=True)
class DepthToSpace(Operator):
    """Input channel `(y * block + x) * outputs + c` goes to offset (y, x) of output channel `c`."""

    block: int

    def check(self) -> None:
        self.require_types([CODES], (self.input.dtype,) if self.inputs else ())
        maps = all((len(t.shape), t.axis) == (4, 1) for t in self.inputs + self.outputs)
        fits = self.block >= 1 and self.input.channels == self.output.channels * self.block**2
        require(maps and fits, "it needs a map whose channels fill its blocks")

    def bind(self, *shapes: Shape) -> Shape:
        samples, _, height, width = shapes[0]
        return samples, self.output.channels, height * self.block, width * self.block


@dataclass(frozen=True, eq=False, kw_only=True)
class Constant(Operator):
    codes: Array

    def check(self) -> None:
        self.require_types([], CODES)
        require(self.codes.dtype == self.output.dtype, f"its codes must be {self.output.dtype}")
        shape = self.output.shape
        require(self.codes.shape == shape, f"its codes must have shape {shape}")

    def bind(self, *shapes: Shape) -> Shape:
        return self.codes.shape
