"""From an image to a model's input: resize, crop, order the channels, normalize."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bittrue.errors import Error, require, require_choice
from bittrue.images.decode import MOST_PIXELS, ImageLike, decode, describe

Size = int | tuple[int, int]
Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos"]
Fit = Literal["crop", "stretch", "letterbox"]
Color = Literal["rgb", "bgr", "gray"]


@dataclass(frozen=True)
class Preprocess:
    """How an image becomes a tensor. A size is one side of a square, or (height, width).

    Attributes:
        resize: The size to scale to, in the way that `fit` says. None keeps the image's size.
        crop: The size of the centre that is kept after that.
        mean, std: One value, or one for each channel in the tensor's order, for pixels in 0..1.
            The tensor is `(pixel / 255 - mean) / std`, so a model of raw pixels has std 1/255.
        fit: "crop" keeps the proportions and cuts off the overhang, so that a single number sets
            the shorter side. "letterbox" keeps them and pads. "stretch" does not keep them.
        fill: The gray level of a letterbox's padding, in 0..255.
    """

    resize: Size | None = None
    crop: Size | None = None
    mean: float | tuple[float, ...] = 0.0
    std: float | tuple[float, ...] = 1.0
    interpolation: Interpolation = "bilinear"
    fit: Fit = "crop"
    color: Color = "rgb"
    fill: int = 114

    def __post_init__(self) -> None:
        require_choice("interpolation", self.interpolation, get_args(Interpolation))
        require_choice("fit", self.fit, get_args(Fit))
        require_choice("color", self.color, get_args(Color))
        require(
            type(self.fill) is int and 0 <= self.fill <= 255,
            f"fill is a gray level in 0..255, not {self.fill!r}",
        )
        # Lists and NumPy values become plain ones, which compare, hash and store as JSON.
        for name in ("resize", "crop"):
            object.__setattr__(self, name, _checked_size(name, getattr(self, name)))
        for name in ("mean", "std"):
            levels = _checked_levels(name, getattr(self, name), self.channels)
            object.__setattr__(self, name, levels)
        require(self.channel_std.min() > 0, f"std must be above 0, not {self.std}")
        require(self.resize or self.fit == "crop", f"fit={self.fit!r} needs a size in resize")
        if self.resize and self.crop:
            require(
                np.less_equal(self.crop, self.resize).all(),
                f"crop {self.crop} is larger than resize {self.resize}; resizing comes first",
            )

    @property
    def channels(self) -> int:
        return 1 if self.color == "gray" else 3

    @property
    def channel_mean(self) -> NDArray[np.float64]:
        return np.full(self.channels, self.mean, np.float64)

    @property
    def channel_std(self) -> NDArray[np.float64]:
        return np.full(self.channels, self.std, np.float64)

    @property
    def size(self) -> tuple[int, int] | None:
        """The result's height and width, or None where each image keeps its own."""
        size = self.crop or self.resize
        return height_and_width(size) if size else None

    def pixels(self, image: ImageLike) -> NDArray[np.uint8]:
        """The resized and cropped image, as (height, width, channel)."""
        picture = decode(image)
        if self.color == "gray":
            picture = picture.convert("L")
        if self.resize:
            picture = self._resized(picture, *height_and_width(self.resize), describe(image))
        if self.size:
            picture = _centre(picture, *self.size, describe(image))
        pixels = np.atleast_3d(np.asarray(picture))
        return np.array(pixels[..., ::-1] if self.color == "bgr" else pixels, order="C")

    def normalize(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The tensor for these pixels, as (channel, height, width)."""
        tensor = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        tensor /= 255
        tensor -= self.channel_mean.astype(np.float32)[:, None, None]
        tensor /= self.channel_std.astype(np.float32)[:, None, None]
        return tensor

    def _resized(self, picture: Image.Image, height: int, width: int, name: str) -> Image.Image:
        resample = Image.Resampling[self.interpolation.upper()]
        if self.fit == "stretch":
            return picture.resize((width, height), resample)
        # The sides that keep the proportions, rounded down as in torchvision.
        free_width = max(1, height * picture.width // picture.height)
        free_height = max(1, width * picture.height // picture.width)
        if self.fit == "crop":
            cover = (max(width, free_width), max(height, free_height))
            require(
                cover[0] * cover[1] <= MOST_PIXELS,
                f"{name} is too narrow to resize: {picture.width}x{picture.height} pixels",
            )
            return picture.resize(cover, resample)
        inner = picture.resize((min(width, free_width), min(height, free_height)), resample)
        box = Image.new(picture.mode, (width, height), (self.fill,) * self.channels)
        box.paste(inner, ((width - inner.width) // 2, (height - inner.height) // 2))
        return box


def height_and_width(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


def _centre(picture: Image.Image, height: int, width: int, name: str) -> Image.Image:
    require(
        height <= picture.height and width <= picture.width,
        f"{name} has {picture.width}x{picture.height} pixels, "
        f"too few to crop {width}x{height}; set resize as well",
    )
    top, left = round((picture.height - height) / 2), round((picture.width - width) / 2)
    return picture.crop((left, top, left + width, top + height))


def _checked_size(name: str, size: Size | None) -> Size | None:
    if size is None:
        return None
    sides = np.asarray(size, object)
    require(
        sides.shape in ((), (2,))
        and all(isinstance(side, int | np.integer) and side > 0 for side in sides.flat),
        f"{name} is a positive whole number or (height, width), not {size!r}",
    )
    height, width = map(int, np.broadcast_to(sides, 2))
    require(height * width <= MOST_PIXELS, f"{name} {size} has more than {MOST_PIXELS:,} pixels")
    return (height, width) if sides.ndim else height


def _checked_levels(name: str, given: float | tuple[float, ...], count: int) -> tuple[float, ...]:
    try:
        levels = np.broadcast_to(np.asarray(given, np.float64).ravel(), count)
    except (TypeError, ValueError) as error:
        raise Error(
            f"{name} is one number, or one for each of the {count} channel(s), not {given!r}"
        ) from error
    require(np.isfinite(levels).all(), f"{name} must be finite, not {given!r}")
    in_unit_range = ", ".join(f"{level / 255:.4g}" for level in levels)
    require(
        np.abs(levels).max() <= 1,
        f"{name} is wanted in 0..1 units, but {given!r} looks like 0..255: "
        f"divide mean and std by 255, which makes {name} {in_unit_range}",
    )
    return tuple(levels.tolist())


PRESETS = {
    "imagenet": Preprocess(256, 224, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
}


def as_preprocess(preprocess: str | Preprocess) -> Preprocess:
    """The preset of this name, or the `Preprocess` itself."""
    if isinstance(preprocess, Preprocess):
        return preprocess
    require_choice("preprocess", preprocess, tuple(PRESETS))
    return PRESETS[preprocess]
