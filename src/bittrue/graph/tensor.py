"""An activation: its shape, and what its codes mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.errors import Error, require
from bittrue.graph.limits import LARGEST_TENSOR

Shape = tuple[int, ...]
FreeShape = tuple[int | None, ...]  # None is a size that is bound when the model runs
CodeType = Literal["uint8", "uint16", "int32"]

LARGEST_RANK = 8


def planar(sizes: Shape) -> Shape:
    """Sizes as (height, width): the last is the width, and all before it make the height."""
    return math.prod(sizes[:-1]), math.prod(sizes[-1:])


def without[T](items: Sequence[T], axis: int) -> tuple[T, ...]:
    return (*items[:axis], *items[axis + 1 :])


def holds_class_scores(shape: Sequence[int | None]) -> bool:
    """Whether a tensor is one score for each of several classes."""
    return len(shape) >= 2 and (shape[1] or 0) > 1 and all(size == 1 for size in shape[2:])


def require_array(
    what: str, array: Array, dtype: str, shape: Shape, low: float, high: float
) -> None:
    """Raise `Error` unless a stored array has this type and shape, and lies in `low..high`."""
    require(
        array.dtype == dtype and array.shape == shape,
        f"{what} must be {dtype} of shape {shape}, not {array.dtype} of shape {array.shape}",
    )
    inside = array.size and low <= array.min() and array.max() <= high
    require(inside, f"{what} must lie between {low} and {high}")


@dataclass(frozen=True, eq=False)
class Quantization:
    """`real = scale * (code - zero_point)`, with one of each for every position along `axis`.

    That axis is the tensor's channels. Its size is never free.
    """

    dtype: CodeType
    axis: int
    scale: Array
    zero_point: Array

    def __post_init__(self) -> None:
        limits = np.finfo(np.float32)
        channels = (self.scale.size,)
        require_array(
            "scales", self.scale, "float32", channels, float(limits.tiny), float(limits.max)
        )
        zeros = (0, 0) if self.dtype == "int32" else code_range(self.dtype)
        require_array("zero points", self.zero_point, "int32", channels, *zeros)

    @cached_property
    def centred(self) -> Interval:
        """Each channel's range of `code - zero_point`."""
        return Interval.of_codes(self.dtype, self.zero_point)


class Tensor:
    """One sample of an activation, in the ONNX model's layout; float32 if it has no codes."""

    def __init__(self, name: str, shape: FreeShape, codes: Quantization | None = None) -> None:
        self.name, self.shape, self.codes = name, shape, codes
        sizes_fit = all(size is None or 1 <= size <= LARGEST_TENSOR for size in shape)
        require(len(shape) <= LARGEST_RANK and sizes_fit, f"{name!r} cannot have shape {shape}")
        if codes is not None:
            require(
                0 <= codes.axis < len(shape) and shape[codes.axis] == codes.scale.size,
                f"{name!r} needs one scale for each position along axis {codes.axis} of {shape}",
            )

    def __repr__(self) -> str:
        return f"Tensor({self.name!r}, {self.shape}, {self.dtype})"

    @property
    def dtype(self) -> str:
        return "float32" if self.codes is None else self.codes.dtype

    @property
    def quantization(self) -> Quantization:
        if self.codes is None:
            raise Error(f"{self.name!r} must hold integer codes, not floats")
        return self.codes

    @cached_property
    def channels(self) -> int:
        return self.quantization.scale.size

    @cached_property
    def axis(self) -> int:
        return self.quantization.axis

    def along_channels(self, vector: Array) -> Array:
        """A value for each channel, shaped to broadcast against this tensor."""
        return vector.reshape(-1, *[1] * (len(self.shape) - 1 - self.axis))

    def admits(self, shape: Shape) -> bool:
        if len(shape) != len(self.shape):
            return False
        for declared, size in zip(self.shape, shape, strict=True):
            if size < 1 or (declared is not None and declared != size):
                return False
        return True
