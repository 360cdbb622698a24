"""Operators that keep the shape: conversions, weighted sums and softmax."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.exponent import SoftmaxCircuit
from bittrue.arith.lanes import Array
from bittrue.arith.rounding import LONGEST_SHIFT
from bittrue.errors import Error, require
from bittrue.graph.operator import ACTIVATIONS, CODES, LARGEST_MULTIPLIER, Clamp, Operator, Rescale
from bittrue.graph.tensor import Shape, require_array

FLOAT = ("float32",)
MOST_TERMS = 16  # of an Add


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantize(Operator):
    """`saturate(round(x / scale + offset) + zero_point)`, in float32.

    The offset is the part of an image's mean that a whole zero point cannot hold.
    """

    offset: Array

    def check(self) -> None:
        self.require_types([FLOAT], CODES)
        require_array("offsets", self.offset, "float32", (self.output.channels,), -0.5, 0.5)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dequantize(Operator):
    """`float32(code - zero_point) * scale`."""

    def check(self) -> None:
        self.require_types([CODES], FLOAT)


@dataclass(frozen=True, eq=False, kw_only=True)
class Broadcasting(Operator):
    """The inputs have the output's rank, and one that declares a size of 1 is repeated along it."""

    def check(self) -> None:
        self.require_types([CODES] * len(self.inputs), CODES)
        for tensor in self.inputs:
            fits = (len(tensor.shape), tensor.axis) == (len(self.output.shape), self.output.axis)
            require(
                fits and tensor.channels in (1, self.output.channels),
                f"{tensor.name!r} must have the channels of {self.output.name!r}",
            )

    def bind(self, *shapes: Shape) -> Shape:
        result = tuple(map(max, zip(*shapes, strict=True)))
        for tensor, shape in zip(self.inputs, shapes, strict=True):
            sizes = zip(tensor.shape, shape, result, strict=True)
            if shape != result and any(given != 1 and size != full for given, size, full in sizes):
                raise Error(f"it cannot add or multiply tensors of shapes {shapes}")
        return result


@dataclass(frozen=True, eq=False, kw_only=True)
class Multiply(Broadcasting):
    """`clamp(round(a * b * M / 2^s) + zero_point)`, on centred codes."""

    rescale: Rescale
    clamp: Clamp

    @cached_property
    def sums(self) -> Interval:
        a, b = (tensor.quantization.centred for tensor in self.inputs)
        return a.times(b)

    def check(self) -> None:
        self.require_types([ACTIVATIONS] * 2, CODES)
        super().check()
        self.rescale.check(self.output.channels)
        self.clamp.check(self.output)


@dataclass(frozen=True, eq=False, kw_only=True)
class Add(Broadcasting):
    """`clamp(round((Σ multiplier * centred input + bias) / 2^shift) + zero_point)`.

    With one input, it changes a tensor's scales, or is a lone ReLU or BatchNormalization.
    """

    multipliers: Array  # [input, channel]
    bias: Array
    shift: Array
    clamp: Clamp

    @cached_property
    def sums(self) -> Interval:
        total = Interval(self.bias, self.bias)
        for tensor, multiplier in zip(self.inputs, self.multipliers, strict=True):
            total += tensor.quantization.centred * multiplier
        return total

    @cached_property
    def rescale(self) -> Rescale:
        return Rescale(np.ones_like(self.shift), self.shift)

    def check(self) -> None:
        require(1 <= len(self.inputs) <= MOST_TERMS, f"it takes 1 to {MOST_TERMS} inputs")
        super().check()
        channels, most = self.output.channels, LARGEST_MULTIPLIER
        shape = (len(self.inputs), channels)
        require_array("multipliers", self.multipliers, "int32", shape, -most, most)
        require_array("the bias", self.bias, "int64", (channels,), -(2**60), 2**60)
        require_array("shifts", self.shift, "int32", (channels,), 1, LONGEST_SHIFT)
        self.clamp.check(self.output)


@dataclass(frozen=True, eq=False, kw_only=True)
class Softmax(Operator):
    """Rescale centred codes to steps of the circuit's register, then run it along `axis`.

    The output has 30 fraction bits, or in the IEEE 754 form is float32.
    """

    axis: int
    rescale: Rescale
    circuit: SoftmaxCircuit

    def check(self) -> None:
        shifted = self.circuit.form == "shifted"
        self.require_types([CODES], ("int32",) if shifted else FLOAT)
        require(0 <= self.axis < len(self.input.shape), f"its input has no axis {self.axis}")
        self.rescale.check(self.input.channels)
        if shifted:
            self.require_like_output(self.input)
            require(np.all(self.output.quantization.scale == 2.0**-30), "its scale must be 2^-30")
