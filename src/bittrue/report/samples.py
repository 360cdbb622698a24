"""A model's inputs from files, streamed in flat memory."""

import os
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.images import find_files
from bittrue.model import Model
from bittrue.model.samples import SAMPLE_SUFFIXES, is_array_file, read_array
from bittrue.report.progress import Progress

_IMAGES_AHEAD = 8
_SAMPLES_AT_ONCE = 16


class Batch(NamedTuple):
    """An image, or some rows of an array file."""

    path: Path
    first_row: int | None
    feeds: dict[str, NDArray[Any]]


class Result(NamedTuple):
    """A batch, and the model's outputs for it."""

    path: Path
    first_row: int | None
    feeds: dict[str, NDArray[Any]]
    outputs: list[NDArray[Any]]


class Skipped(dict[str, str]):
    """The reason for each image that could not be read, by its path."""

    def add(self, path: Path, error: Error) -> None:
        self[str(path)] = str(error)

    def require_rest(self, paths: Sequence[Path], folder: PathLike) -> None:
        if len(self) == len(paths):
            raise Error(f"no image in {folder} is readable: {self[str(paths[0])]}")


def run_batch(model: Model, batch: Batch) -> Result:
    with naming(batch.path):
        return Result(*batch, model.run(None, batch.feeds))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which of many files an error is about."""
    try:
        yield
    except Error as error:
        raise Error(f"{path}: {error}") from error


def find_inputs(paths: Sequence[Path]) -> list[Path]:
    """These files, and the images and arrays in these folders."""
    found = []
    for path in paths:
        require(os.access(path, os.F_OK), f"there is no file or folder {path}")
        found += find_files(path, SAMPLE_SUFFIXES) if path.is_dir() else [path]
    return found


def read_batches(
    model: Model,
    paths: Sequence[Path],
    skip: Callable[[Path, Error], None],
    progress: Progress | None = None,
) -> Iterator[Batch]:
    """The files' contents in order. Images are decoded ahead, and unreadable ones go to `skip`."""
    images = [path for path in paths if not is_array_file(path)]
    require_preprocessing(model, paths)
    waiting = iter(images)
    decoding: deque[Future[dict[str, NDArray[Any]]]] = deque()
    with ThreadPoolExecutor(1, "bittrue-decode") as decoder:
        for done, path in enumerate(paths):
            if progress:
                progress("running", done, len(paths))
            while len(decoding) < _IMAGES_AHEAD and (image := next(waiting, None)):
                decoding.append(decoder.submit(model.prepare, image))
            if is_array_file(path):
                yield from array_rows(model, path)
                continue
            try:
                feeds = decoding.popleft().result()
            except Error as error:
                skip(path, error)
            else:
                yield Batch(path, None, feeds)


def require_preprocessing(model: Model, paths: Sequence[Path]) -> None:
    require(
        model.preprocess or all(map(is_array_file, paths)),
        "this model stores no preprocessing, so it takes arrays and not images; "
        "quantize it with preprocess (--preprocess imagenet, or --resize --crop --mean --std)",
    )


def array_rows(model: Model, path: Path) -> Iterator[Batch]:
    name, array = _sole_input(model, path)
    step = _SAMPLES_AT_ONCE * (model.outline.inputs[0][1][0] or 1)
    for row in range(0, len(array), step):
        yield Batch(path, row, {name: np.asarray(array[row : row + step])})


def read_feeds(model: Model, path: Path) -> dict[str, NDArray[Any]]:
    """All of one image, one .npy file, or one .npz file with the inputs by name."""
    if is_array_file(path):
        return dict([_sole_input(model, path)])
    if path.suffix.lower() != ".npz":
        return model.prepare(path)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise Error(f"{path} is no readable .npz file: {error}") from error


def _sole_input(model: Model, path: Path) -> tuple[str, NDArray[Any]]:
    first, *others = model.get_inputs()
    require(
        not others,
        f"{path} holds one array, but the model has {1 + len(others)} inputs; "
        "trace takes them by name in a .npz",
    )
    array = read_array(path)
    require(
        array.ndim == len(first.shape) and array.size,
        f"{path} has shape {list(array.shape)}, but the input {first.name!r} needs {first.shape}",
    )
    return first.name, array
