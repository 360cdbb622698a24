"""Photos on disk: finding, decoding and preprocessing them, and reading their labels."""

from bittrue.images.classes import read_class_names
from bittrue.images.decode import ImageLike
from bittrue.images.folder import IMAGE_SUFFIXES, find_files, find_images
from bittrue.images.preprocess import Preprocess, as_preprocess

__all__ = [
    "IMAGE_SUFFIXES",
    "ImageLike",
    "Preprocess",
    "as_preprocess",
    "find_files",
    "find_images",
    "read_class_names",
]
