"""What calibration gathers. Its memory does not grow with the number of samples."""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bittrue.arith import Tile
from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph import Window
from bittrue.graph.taps import padded_map, tile_window
from bittrue.quantizer.clipping import Histogram

ROWS_A_SAMPLE = 256  # windows or tiles that one sample adds
ENOUGH_ROWS = 2048  # after which a sample adds a quarter as many to the moments
WIDEST_GROUP = 576  # weights whose rounding errors can make up for each other
WIDEST_TAP_GROUP = 256
WIDEST_DENSE_GROUP = 128  # where a sample gives one row, and so few correlations are known
BUFFERED_ROWS = 128
BAND = 64
SAMPLES_KEPT, PIXELS_KEPT = 16, 5
REMEMBERED_MAPS = 64


def is_endless(value: float) -> bool:
    return abs(value) > 1e30


class Peaks:
    """Each channel's largest value, in the even samples and in the odd ones, and its mean."""

    def __init__(self) -> None:
        self.samples = 0
        self.halves: list[Array] = [np.zeros(1), np.zeros(1)]
        self._sum: Array = np.zeros(1)

    def add(self, peaks: Array) -> None:
        half = self.samples % 2
        self.halves[half] = np.maximum(self.halves[half], peaks)
        self._sum = self._sum + np.maximum(peaks, 0)
        self.samples += 1

    @property
    def mean(self) -> Array:
        return self._sum / self.samples

    @property
    def greatest(self) -> Array:
        return np.asarray(np.maximum(*self.halves))


class Range:
    """How far each channel of a tensor reaches below zero and above it."""

    def __init__(self, name: str, axis: int) -> None:
        self.name, self.axis = name, axis
        self.below, self.above = Peaks(), Peaks()

    def add(self, values: Array) -> None:
        channels, run = values.shape[self.axis], math.prod(values.shape[self.axis + 1 :])
        low = high = values
        if run > 1:  # on short runs, this is twice as fast as `min` and `max`
            starts = np.arange(0, values.size, run)
            low, high = (pick.reduceat(values.ravel(), starts) for pick in (np.minimum, np.maximum))
        if low.size > channels:
            low, high = low.reshape(-1, channels).min(0), high.reshape(-1, channels).max(0)
        low, high = low.ravel(), high.ravel()
        finite = np.isfinite(np.stack((low, high))).all()
        require(finite, f"in calibration, {self.name!r} holds NaN or infinity")
        self.below.add(-low)
        self.above.add(high)

    @property
    def ends(self) -> tuple[float, float]:
        return -float(self.below.greatest.max()), float(self.above.greatest.max())

    @property
    def width(self) -> float:
        return float(np.mean(self.below.greatest + self.above.greatest))


class Moments:
    """`Σ x xᵀ` for each group of a layer's operands. It is whole after `settle`.

    The matrices are symmetric and large, so bands of their rows are kept, each up to the diagonal.
    """

    def __init__(self, groups: int, width: int) -> None:
        self.rows, self.width, self._summed_rows = 0, width, 0
        self._groups = groups
        self._bands = {
            top: np.zeros((groups, min(BAND, width - top), min(top + BAND, width)), np.float32)
            for top in range(0, width, BAND)
        }
        self._waiting: list[Array] = []

    @property
    def wanted_rows(self) -> int:
        """From the next sample. Few operands need few rows."""
        return min(ROWS_A_SAMPLE, 4 * self.width) // (4 if self.rows >= ENOUGH_ROWS else 1)

    def add(self, rows: Array) -> None:
        """Take [group, row, operand]. A few rows wait for more, to make the product worthwhile."""
        self._waiting.append(rows)
        self.rows += rows.shape[1]
        if self.rows - self._summed_rows >= BUFFERED_ROWS:
            self.settle()

    def settle(self) -> None:
        if not self._waiting:
            return
        waiting, self._waiting, self._summed_rows = self._waiting, [], self.rows
        groups, width = self._groups, self.width
        count = min(max((1 << 16) // width**2, 1), groups)  # few at a time, to stay in cache
        with np.errstate(over="ignore", invalid="ignore"):  # rounding checks for that
            for first in range(0, groups, count):
                part = np.concatenate([rows[first : first + count] for rows in waiting], 1)
                for top, band in self._bands.items():
                    columns = part[:, :, top : top + BAND].swapaxes(1, 2)
                    band[first : first + count] += columns @ part[:, :, : top + BAND]

    def __getitem__(self, groups: slice) -> Array:
        """Whole matrices."""
        sums = np.empty((len(range(self._groups)[groups]), self.width, self.width), np.float32)
        for top, band in self._bands.items():
            sums[:, top : top + BAND, : top + BAND] = band[groups]
            sums[:, :top, top : top + BAND] = band[groups, :, :top].swapaxes(1, 2)
        return sums


def split_channels(channels: int, taps: int, widest: int) -> tuple[int, int]:
    """A count of equal groups of channels, and their size; the last may be padded."""
    groups = math.ceil(channels / max(widest // taps, 1))
    return groups, math.ceil(channels / groups)


def in_groups(values: Array, groups: int, size: int) -> Array:
    """[..., tap, channel] as [group, ..., tap and channel]."""
    *lead, taps, channels = values.shape
    if groups * size > channels:
        values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, groups * size - channels)])
    axes = range(values.ndim - 1)
    grouped = values.reshape(*lead, taps, groups, size).transpose(-2, *axes, -1)
    return grouped.reshape(groups, *lead, taps * size)


def from_groups(grouped: Array, taps: int, channels: int) -> Array:
    groups, *lead, _ = grouped.shape
    values = np.moveaxis(grouped.reshape(groups, *lead, taps, -1), 0, -2)
    return values.reshape(*lead, taps, -1)[..., :channels]


@lru_cache(REMEMBERED_MAPS)
def _window_pixels(window: Window, sizes: tuple[int, int]) -> Array:
    """A view of each tap's pixel number as [row, column, *kernel]. Padding is -1."""
    numbers = np.arange(1, math.prod(sizes) + 1, dtype=np.int32).reshape(sizes)
    views = sliding_window_view(padded_map(numbers, window, 0) - 1, window.spans)
    steps = (slice(None, None, step) for step in (*window.strides, *window.dilations))
    down, across = window.output_sizes(sizes)
    return views[tuple(steps)][:down, :across]


_tile_window = lru_cache(REMEMBERED_MAPS)(tile_window)


def windows(
    pixels: Array,
    window: Window,
    most: int | None,
    rng: np.random.Generator,
    by_channel: bool = False,
) -> Array:
    """Some of the windows on a [row, column, channel] map, as [window, tap, channel].

    A map whose channels are planes is not transposed for a few windows, nor for a reader that
    takes each channel by itself.
    """
    height, width, channels = pixels.shape
    numbers, flat = _window_pixels(window, (height, width)), pixels.reshape(-1, channels)
    count = math.prod(numbers.shape[:2])
    if most is not None and count > most:
        numbers = numbers[divmod(np.sort(rng.choice(count, most, replace=False)), numbers.shape[1])]
    numbers = numbers.reshape(-1, math.prod(window.kernel))
    if flat.T.flags.c_contiguous and (by_channel or numbers.size <= len(flat)):
        picked = flat.T.take(numbers, 1).transpose(1, 2, 0)
    else:
        picked = np.ascontiguousarray(flat).take(numbers, 0)
    picked[numbers < 0] = 0
    return picked


class WindowStatistics:
    """The moments of a direct layer's windows."""

    def __init__(self, window: Window, channels: int, sets: int, one_row: bool) -> None:
        """A grouped convolution has several `sets` of that many channels."""
        self.window, self.sets, taps = window.planar(), sets, math.prod(window.kernel)
        self.groups, self.size = split_channels(
            channels, taps, WIDEST_DENSE_GROUP if one_row else WIDEST_GROUP
        )
        self.moments = Moments(self.groups * sets, taps * self.size)
        self.pixels: list[Array] = []  # a few of each of the first samples
        self.zeros: list[Array] = []  # a bit for each channel of more pixels
        self._rng = np.random.default_rng(0)

    def add(self, pixels: Array) -> None:
        rows = windows(pixels, self.window, self.moments.wanted_rows, self._rng, self.size == 1)
        if self.sets == 1 and len(rows) > 1 and len(self.zeros) < SAMPLES_KEPT:
            centres = rows[:, rows.shape[1] // 2]
            self.pixels.append(centres[:: math.ceil(len(rows) / PIXELS_KEPT)].copy())
            self.zeros.append(np.packbits(centres == 0, 1))
        by_set = rows.reshape(*rows.shape[:2], self.sets, -1).transpose(2, 0, 1, 3)
        self.moments.add(self.grouped(by_set))

    def grouped(self, values: Array) -> Array:
        """[set, ..., tap, channel] as [group, ..., operand]."""
        parts = in_groups(values, self.groups, self.size)
        return parts.reshape(-1, *parts.shape[2:])


class TileStatistics:
    """The range and the moments of a layer's transformed tiles, tap by tap."""

    def __init__(
        self, window: Window, channels: int, sets: int, tile: Tile, histogram: bool
    ) -> None:
        """A grouped convolution has several `sets` of that many channels."""
        self.window, self.sets, self.tile = window, sets, tile
        self.histogram = Histogram(tile.taps) if histogram else None  # of all tiles, not a few
        self.peaks = Peaks()  # [tap, channel]
        self.groups, self.size = split_channels(channels, 1, WIDEST_TAP_GROUP)
        self.moments = Moments(self.groups * tile.taps * sets, self.size)
        self._matrix = np.kron(tile.input_matrix, tile.input_matrix).astype(np.float32)
        self._rng = np.random.default_rng(0)

    def add(self, pixels: Array) -> None:
        window = _tile_window(self.window, pixels.shape[:2], self.tile)
        tiles = windows(pixels, window, None if self.histogram else ROWS_A_SAMPLE, self._rng)
        transformed = self._matrix @ tiles  # [tile, tap, channel]
        if self.histogram:
            self.histogram.add(np.abs(transformed))
        self.peaks.add(np.maximum(transformed.max(0), -transformed.min(0)))
        transformed = transformed[:: math.ceil(len(tiles) / self.moments.wanted_rows)]
        by_set = transformed.reshape(len(transformed), self.tile.taps * self.sets, 1, -1)
        rows = in_groups(by_set.swapaxes(0, 1), self.groups, self.size)
        self.moments.add(rows.reshape(-1, len(transformed), self.size))
