"""Checking what users feed a model."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from bittrue.arith.lanes import Array
from bittrue.errors import Error, require
from bittrue.images import ImageLike, Preprocess

Shapes = Mapping[str, Sequence[int | None]]  # of one sample, by input


def checked_feeds(feeds: Mapping[str, ArrayLike], shapes: Shapes) -> list[Array]:
    """Each input's batch as float32."""
    if not isinstance(feeds, Mapping) or feeds.keys() != shapes.keys():
        given = list(feeds) if isinstance(feeds, Mapping) else type(feeds).__name__
        raise Error(f"the model takes a dict with the inputs {list(shapes)}, not {given}")
    return [_checked(name, feeds[name], shape) for name, shape in shapes.items()]


def _checked(name: str, given: ArrayLike, shape: Sequence[int | None]) -> Array:
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise Error(f"input {name!r} is no array: {error}") from error
    if array.dtype.kind != "f":
        raise Error(
            f"input {name!r} must hold floats, as the float model takes them, not {array.dtype}; "
            "preprocess it first, or convert it with astype"
        )
    fits = array.ndim == len(shape) and 0 not in array.shape
    if not fits or any(n not in (None, m) for n, m in zip(shape[1:], array.shape[1:], strict=True)):
        wanted = ", ".join(["batch", *(str(size or "any") for size in shape[1:])])
        raise Error(f"input {name!r} must have shape ({wanted}), not {array.shape}")
    if array.dtype == np.float32:
        return array
    with np.errstate(over="ignore"):  # an infinity is refused where it is read
        return array.astype(np.float32)


def image_feeds(
    image: ImageLike, preprocess: Preprocess | None, shapes: Shapes
) -> dict[str, Array]:
    """An image as a batch of one, with its channels first or last as the model has them."""
    if preprocess is None:
        raise Error(
            "images need preprocessing, which is never guessed: quantize with preprocess="
            "'imagenet' (--preprocess imagenet), or give resize, crop, mean and std"
        )
    require(len(shapes) == 1, f"an image cannot fill the model's inputs {list(shapes)}")
    ((name, shape),) = shapes.items()
    planes = preprocess.normalize(preprocess.pixels(image))[None]
    if len(shape) == 4 and shape[1] != preprocess.channels and shape[3] == preprocess.channels:
        planes = np.ascontiguousarray(planes.transpose(0, 2, 3, 1))
    try:
        return {name: _checked(name, planes, shape)}
    except Error as error:
        raise Error(f"the preprocessing does not suit the model: {error}") from None
