"""Checking what users feed a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bittrue.arith.lanes import Array
from bittrue.errors import Error, require
from bittrue.images import ImageLike, Preprocess

Shapes = Mapping[str, Sequence[int | None]]  # of one sample, by input


DLPACK_CUDA = 2
FLOAT32 = np.dtype(np.float32)


def checked_feeds(feeds: Mapping[str, ArrayLike], shapes: Shapes, gpu: bool = False) -> list[Array]:
    """Each input's batch as float32. With `gpu`, a tensor that is there already stays as it is."""
    if type(feeds) is dict and len(feeds) == len(shapes):  # one sample, where time is short
        ready = []
        for name in shapes:
            each = feeds.get(name)
            if type(each) is not np.ndarray or each.dtype is not FLOAT32:
                break
            if each.shape != shapes[name]:
                break
            ready.append(each)
        else:
            return ready
    if not isinstance(feeds, Mapping) or feeds.keys() != shapes.keys():
        given = list(feeds) if isinstance(feeds, Mapping) else type(feeds).__name__
        raise Error(f"the model takes a dict with the inputs {list(shapes)}, not {given}")
    return [_checked(name, feeds[name], shape, gpu) for name, shape in shapes.items()]


def _checked(name: str, given: Any, shape: Sequence[int | None], gpu: bool = False) -> Any:
    if _is_on_gpu(given):
        require(gpu, f"input {name!r} is on a GPU; load the model with the cuda back end")
        _require_shape(name, tuple(given.shape), shape)
        return given
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise Error(f"input {name!r} is no array: {error}") from error
    if array.dtype.kind != "f":
        raise Error(
            f"input {name!r} must hold floats, as the float model takes them, not {array.dtype}; "
            "preprocess it first, or convert it with astype"
        )
    _require_shape(name, array.shape, shape)
    if array.dtype == np.float32:
        return array
    with np.errstate(over="ignore"):  # an infinity is refused where it is read
        return array.astype(np.float32)


def _is_on_gpu(given: Any) -> bool:
    return hasattr(given, "__dlpack_device__") and given.__dlpack_device__()[0] == DLPACK_CUDA


def _require_shape(name: str, given: tuple[int, ...], shape: Sequence[int | None]) -> None:
    fits = len(given) == len(shape) and 0 not in given
    if not fits or any(n not in (None, m) for n, m in zip(shape[1:], given[1:], strict=True)):
        wanted = ", ".join(["batch", *(str(size or "any") for size in shape[1:])])
        raise Error(f"input {name!r} must have shape ({wanted}), not {given}")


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
