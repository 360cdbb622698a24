"""The sliding window that convolutions and pools share."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from bittrue.errors import require

LARGEST_EXTENT = 1 << 16
LARGEST_SPACING = 64
LARGEST_MAP = 1 << 30


@dataclass(frozen=True)
class Window:
    """Each tuple has one entry for each spatial axis: one, two, or none for a dense layer.

    `same` replaces the pads with those that give `ceil(size / stride)` outputs; an odd one goes
    to the `upper` or the `lower` end. `ceil_mode` keeps a last window that overhangs the pads.
    `spacing` first spreads the map's values that far apart, with zeros between them, which makes a
    convolution a transposed one. Only then may a pad be negative, and cut the map.
    """

    kernel: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    pads: tuple[tuple[int, int], ...] = ()
    same: Literal["upper", "lower"] | None = None
    ceil_mode: bool = False
    spacing: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        lengths = {len(part) for part in (self.kernel, self.strides, self.dilations, self.pads)}
        require(
            len(lengths) == 1 and self.rank <= 2, f"{self} needs the same 0 to 2 axes throughout"
        )
        steps = (*self.kernel, *self.strides, *self.dilations, *self.spans)
        require(all(1 <= n <= LARGEST_EXTENT for n in steps), f"{self} has a size out of range")
        least = 0 if self.spacing is None else -LARGEST_EXTENT
        pads = (n for pair in self.pads for n in pair)
        require(all(least <= n <= LARGEST_EXTENT for n in pads), f"{self} has a pad out of range")
        if self.spacing is not None:
            plain = set(self.strides) == {1} and not self.same and not self.ceil_mode
            spaced = len(self.spacing) == self.rank and all(
                1 <= n <= LARGEST_SPACING for n in self.spacing
            )
            require(plain and spaced, f"{self} needs stride 1, plain pads and a spacing up to 64")

    @property
    def rank(self) -> int:
        return len(self.kernel)

    @property
    def spans(self) -> tuple[int, ...]:
        """The input positions from a window's first tap to its last."""
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True))

    def padding(self, sizes: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
        """The (before, after) pads on a map of these sizes."""
        if self.same is None:
            return self.pads
        pads = []
        for size, span, stride in zip(sizes, self.spans, self.strides, strict=True):
            total = max((size - 1) // stride * stride + span - size, 0)
            before = total // 2 if self.same == "upper" else total - total // 2
            pads.append((before, total - before))
        return tuple(pads)

    def spaced(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        """A map's sizes once its values are spread apart."""
        if self.spacing is None:
            return sizes
        return tuple((size - 1) * n + 1 for size, n in zip(sizes, self.spacing, strict=True))

    @lru_cache(4096)  # noqa: B019
    def extent(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        """A map's sizes with all that is put between its values and around them."""
        axes = zip(self.spaced(sizes), self.padding(sizes), self.strides, strict=True)
        return tuple(
            size + max(before, 0) + max(after, 0) + (stride - 1 if self.ceil_mode else 0)
            for size, (before, after), stride in axes
        )

    @lru_cache(4096)  # noqa: B019  # windows are small, and many layers have equal ones
    def output_sizes(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        counts, padding, sizes = [], self.padding(sizes), self.spaced(sizes)
        padded = math.prod(size + sum(pads) for size, pads in zip(sizes, padding, strict=True))
        require(padded <= LARGEST_MAP, f"a map of size {sizes} with pads {padding} is too large")
        for size, span, stride, (before, after) in zip(
            sizes, self.spans, self.strides, padding, strict=True
        ):
            room = before + size + after - span
            count = (room + (stride - 1 if self.ceil_mode else 0)) // stride + 1
            if self.ceil_mode and (count - 1) * stride >= before + size:
                count -= 1  # a window may not start past the map
            require(count >= 1, f"a map of size {sizes} is smaller than its window {self.kernel}")
            counts.append(count)
        return tuple(counts)

    def planar(self) -> "Window":
        """The same window on two axes, the missing ones first and of size 1."""
        if self.rank == 2:
            return self
        ones, none = (1,) * (2 - self.rank), ((0, 0),) * (2 - self.rank)
        parts = (ones + part for part in (self.kernel, self.strides, self.dilations))
        kernel, strides, dilations = parts
        spacing = self.spacing and ones + self.spacing
        return Window(
            kernel, strides, dilations, none + self.pads, self.same, self.ceil_mode, spacing
        )
