"""Rules that say which position of an input's axis each position of an output's comes from."""

import math
from typing import Literal

import msgspec
import numpy as np

from bittrue.arith.lanes import Array
from bittrue.errors import require

FILL = -1  # in place of a position: the operator's constant
LONGEST_AXIS = 1 << 24

Coordinates = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
]
Nearest = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


class Cut(msgspec.Struct, frozen=True, tag=True):
    """A slice, with Python's meaning."""

    start: int | None = None
    stop: int | None = None
    step: int = 1

    def positions(self, size: int) -> Array:
        require(self.step, "a slice's step cannot be 0")
        return np.arange(size, dtype=np.int64)[self.start : self.stop : self.step]


class Picks(msgspec.Struct, frozen=True, tag=True):
    """Listed positions. A negative one counts from the end."""

    indices: tuple[int, ...]

    def positions(self, size: int) -> Array:
        inside = all(-size <= index < size for index in self.indices)
        require(inside, f"it picks a position that an axis of size {size} lacks")
        return np.array(self.indices, np.int64) % size


class Padding(msgspec.Struct, frozen=True, tag=True):
    """Positions added at each end, as by NumPy's modes. A negative count first cuts some off."""

    before: int
    after: int
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant"

    def positions(self, size: int) -> Array:
        kept = np.arange(size)[max(-self.before, 0) : max(size + min(self.after, 0), 0)]
        pads = max(self.before, 0), max(self.after, 0)
        require(kept.size and sum(pads) <= LONGEST_AXIS, f"it cannot pad an axis of size {size} so")
        if self.mode == "constant":
            return np.pad(kept, pads, constant_values=FILL)
        return np.pad(kept, pads, self.mode)


class Sampling(msgspec.Struct, frozen=True, tag=True):
    """A resized axis, as ONNX defines it. With no size or scale, another tensor gives its size."""

    size: int | None = None
    scale: float | None = None
    coordinates: Coordinates = "half_pixel"
    nearest: Nearest = "round_prefer_floor"

    def centres(self, size: int) -> Array:
        """Where each output lies on the input's axis. Only IEEE 754's exact operations are used."""
        exact = (self.size or 0) if self.scale is None else size * self.scale
        require(1 <= exact <= LONGEST_AXIS, f"it cannot resize an axis of size {size} to {exact}")
        count = math.floor(exact)
        x = np.arange(count, dtype=np.float64)
        if self.coordinates == "align_corners":
            return x * (size - 1) / (count - 1) if count > 1 else x
        if self.coordinates == "asymmetric" or (self.coordinates, count) == (
            "pytorch_half_pixel",
            1,
        ):
            return x * size / exact
        if self.coordinates == "half_pixel_symmetric":
            x += (exact - count) / 2  # before the one division, so that whole positions stay whole
        centres = (x + 0.5) * size / exact
        return centres if self.coordinates == "tf_half_pixel_for_nn" else centres - 0.5

    def positions(self, size: int) -> Array:
        centres = self.centres(size)
        if self.nearest.startswith("round"):
            up = self.nearest == "round_prefer_ceil"
            nearest = np.floor(centres + 0.5) if up else np.ceil(centres - 0.5)
        else:
            nearest = np.floor(centres) if self.nearest == "floor" else np.ceil(centres)
        return np.asarray(nearest.clip(0, size - 1), np.int64)


type Rule = Cut | Picks | Padding | Sampling
WHOLE = Cut()
