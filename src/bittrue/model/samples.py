"""Every form of calibration data, as a stream of single samples."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bittrue.arith.lanes import Array
from bittrue.errors import Error, require
from bittrue.graph import Graph, Tensor
from bittrue.images import IMAGE_SUFFIXES, Preprocess, find_files
from bittrue.model.feeds import Shapes, checked_feeds, image_feeds

SAMPLE_SUFFIXES = (*IMAGE_SUFFIXES, ".npy")


class Samples:
    """Iterates once. `total` is None unless it is known beforehand."""

    def __init__(self, calibration: Any, preprocess: Preprocess | None, shapes: Shapes) -> None:
        self._preprocess, self._shapes = preprocess, shapes
        inputs = tuple(Tensor(name, tuple(shape)) for name, shape in shapes.items())
        self._ports = Graph(inputs, inputs, ())  # to split batches as the finished model will
        self.total: int | None = None
        self._items: Iterable[Any]
        if isinstance(calibration, str | os.PathLike):
            path = Path(calibration)
            files = self._items = [path] if path.is_file() else find_files(path, SAMPLE_SUFFIXES)
            self.total = None if any(map(is_array_file, files)) else len(files)
        elif hasattr(calibration, "get_next"):
            self._items = _drain(calibration)
        elif isinstance(calibration, np.ndarray | Mapping):
            self._items = [calibration]
        else:
            require(
                isinstance(calibration, Iterable),
                f"calibration is a folder, arrays or a reader, not {type(calibration).__name__}",
            )
            self._items = calibration

    def __iter__(self) -> Iterator[dict[str, Array]]:
        for number, item in enumerate(self._items):
            try:
                yield from self._split(self._feeds(item))
            except Error as error:
                label = item if isinstance(item, str | os.PathLike) else f"item {number}"
                raise Error(f"cannot calibrate on {label}: {error}") from error

    def _feeds(self, item: Any) -> Mapping[str, Any]:
        if isinstance(item, str | os.PathLike) and is_array_file(Path(item)):
            item = read_array(Path(item))
        if isinstance(item, str | os.PathLike | Image.Image):
            return image_feeds(item, self._preprocess, self._shapes)
        return item if isinstance(item, Mapping) else {next(iter(self._shapes)): item}

    def _split(self, feeds: Mapping[str, Any]) -> Iterator[dict[str, Array]]:
        for parts in self._ports.split(checked_feeds(feeds, self._shapes)):
            # Copies, since a reader may refill its arrays while a sample is held out.
            sample = {
                name: np.array(part, order="C")
                for name, part in zip(self._shapes, parts, strict=True)
            }
            for name, values in sample.items():
                require(np.isfinite(values).all(), f"{name!r} holds NaN or infinity")
            yield sample


def read_array(path: Path) -> Array:
    """A .npy file, mapped so that its size does not matter."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        raise Error(f"{path} is no readable .npy file: {error}") from error


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _drain(reader: Any) -> Iterator[Any]:
    while (item := reader.get_next()) is not None:
        yield item
