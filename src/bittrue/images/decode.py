"""Any image, as the upright 8-bit RGB picture that a viewer shows."""

import io
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from bittrue.errors import Error, require
from bittrue.files import PathLike


class ImageFile(NamedTuple):
    """A file's bytes, for a machine that cannot open its path."""

    path: Path
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "ImageFile":
        try:
            return cls(path, path.read_bytes())
        except OSError as error:
            raise Error(f"cannot read {describe(path)}: {error.strerror}") from error


ImageLike = PathLike | bytes | ImageFile | Image.Image | NDArray[np.uint8]

# Pillow goes by content, not by suffix, and some of its other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
MOST_PIXELS = 1 << 28


def describe(image: ImageLike) -> str:
    """What a message calls this image."""
    name = image.path if isinstance(image, ImageFile) else image
    return f"the image {name}" if isinstance(name, str | os.PathLike) else "the image"


def decode(image: ImageLike) -> Image.Image:
    """Read a file, a file's bytes, a Pillow image, or an array of RGB, RGBA or gray pixels."""
    if isinstance(image, np.ndarray):
        image = _from_array(image)
    require(
        isinstance(image, str | os.PathLike | bytes | ImageFile | Image.Image),
        "an image is a path, a file's bytes, a Pillow image or a uint8 array, "
        f"not a {type(image).__name__}",
    )
    try:
        if isinstance(image, Image.Image):
            return _as_shown(image)
        content = image.content if isinstance(image, ImageFile) else image
        source = io.BytesIO(content) if isinstance(content, bytes) else content
        with Image.open(source, formats=_FORMATS) as opened:
            return _as_shown(opened)
    except UnidentifiedImageError as error:
        raise Error(
            f"cannot read {describe(image)}: it is damaged, or none of {', '.join(_FORMATS)}"
        ) from error
    except MemoryError as error:
        raise Error(f"cannot read {describe(image)}: out of memory; scale it down") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise Error(f"cannot read {describe(image)}: {reason}") from error


def _from_array(pixels: NDArray[np.uint8]) -> Image.Image:
    require(
        pixels.dtype == np.uint8
        and pixels.size
        and pixels.ndim >= 2
        and pixels.shape[2:] in ((), (1,), (3,), (4,)),
        "an image array is uint8 of shape (height, width) or (height, width, 1, 3 or 4 channels), "
        f"not {pixels.dtype} of shape {pixels.shape}",
    )
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _as_shown(image: Image.Image) -> Image.Image:
    require(
        image.width * image.height <= MOST_PIXELS,
        f"its {image.width}x{image.height} pixels are past the limit of 2^28; scale it down",
    )
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep pixels at 255 where it should scale them.
        white = 1.0 if image.mode == "F" else 65535.0
        levels = np.nan_to_num(np.asarray(image, np.float32)).clip(0, white) * (255 / white)
        image = Image.fromarray(np.rint(levels).astype(np.uint8))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        image = _inks_to_srgb(image, profile)
    elif image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(page, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _inks_to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    screen = ImageCms.createProfile("sRGB")
    return ImageCms.buildTransform(io.BytesIO(profile), screen, "CMYK", "RGB").apply(image)
