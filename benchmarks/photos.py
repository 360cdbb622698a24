"""The photos that every engine is calibrated and judged on."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bittrue.images import Preprocess, as_preprocess

PRESET = "imagenet"
Tensor = NDArray[np.float32]


def tensor(image: Path, preprocess: str | Preprocess = PRESET) -> Tensor:
    """The float32 NCHW array that each engine gets for this photo."""
    preprocess = as_preprocess(preprocess)
    return preprocess.normalize(preprocess.pixels(image))[None]


@dataclass(frozen=True)
class Calibration:
    images: list[Path]
    preprocess: str | Preprocess = PRESET

    def tensors(self) -> Iterator[Tensor]:
        return (tensor(image, self.preprocess) for image in self.images)


def fingerprint(images: Iterable[Path]) -> str:
    """A short name for these photos, so that cached results are never taken for others'."""
    digest = hashlib.sha256()
    for image in images:
        digest.update(image.read_bytes())
    return digest.hexdigest()[:8]
