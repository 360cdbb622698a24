"""What all operators have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.arith.rounding import (
    LARGEST_PRODUCT,
    LONGEST_SHIFT,
    MULTIPLIER_BITS,
    mean_multiplier,
    real_multiplier,
)
from bittrue.errors import Error, require
from bittrue.graph.tensor import Shape, Tensor, require_array

ACTIVATIONS = ("uint8", "uint16")
CODES = (*ACTIVATIONS, "int32")
INT32 = code_range(np.int32)
LARGEST_MULTIPLIER = 2**MULTIPLIER_BITS - 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Operator:
    """One layer. It is checked when it is made, so one that exists is safe to compile."""

    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    def __post_init__(self) -> None:
        try:
            require(self.outputs, "it has no output")
            self.check()
        except Error as error:
            raise Error(f"layer {self.name!r}: {error}") from None

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @cached_property
    def output(self) -> Tensor:
        return self.outputs[0]

    def check(self) -> None:
        """Raise `Error` for any fault that does not depend on a free size."""
        raise NotImplementedError

    def bind(self, *shapes: Shape) -> Shape:
        """The output's shape for these inputs. Proves what depends on their sizes."""
        return shapes[0]

    def require_types(self, inputs: list[tuple[str, ...]], output: tuple[str, ...]) -> None:
        require(
            len(self.inputs) == len(inputs) and len(self.outputs) == 1,
            f"it takes {len(inputs)} inputs and gives one output",
        )
        for tensor, allowed in zip(self.inputs + self.outputs, [*inputs, output], strict=True):
            require(tensor.dtype in allowed, f"{tensor.name!r} must be {' or '.join(allowed)}")

    def require_like_output(self, tensor: Tensor) -> None:
        """Raise `Error` unless a tensor has the output's rank and channels."""
        mine, other = ((len(t.shape), t.axis, t.channels) for t in (self.output, tensor))
        require(mine == other, f"{tensor.name!r} must have the channels of {self.output.name!r}")


@dataclass(frozen=True, eq=False)
class Clamp:
    """Each channel's least and greatest code: saturation, ReLU and Clip in one."""

    low: Array
    high: Array

    def check(self, output: Tensor) -> None:
        for bound in (self.low, self.high):
            require_array(
                "the clamp", bound, "int32", (output.channels,), *code_range(output.dtype)
            )
        require(np.all(self.low <= self.high), "the clamp's bounds cross")


@dataclass(frozen=True, eq=False)
class Rescale:
    """`multiplier / 2^shift` for each channel."""

    multiplier: Array
    shift: Array

    @property
    def factor(self) -> Array:
        return real_multiplier(self.multiplier, self.shift)

    def divided(self, count: Array) -> "Rescale":
        """For a mean of so many codes."""
        stored = self.multiplier.astype(np.int64), self.shift.astype(np.int64)
        return Rescale(*mean_multiplier(*stored, count))

    def check(self, channels: int) -> None:
        require_array("multipliers", self.multiplier, "int32", (channels,), 0, LARGEST_MULTIPLIER)
        require_array("shifts", self.shift, "int32", (channels,), 1, LONGEST_SHIFT)

    def check_product(self, sums: Interval) -> None:
        room = LARGEST_PRODUCT // self.multiplier.astype(np.int64).clip(1)
        require(np.all(sums.magnitude <= room), "a sum times its multiplier may not fit 63 bits")


def require_width(what: str, values: Interval, bits: int) -> None:
    require(values.bits <= bits, f"{what} may need {values.bits} bits, and has {bits}")
