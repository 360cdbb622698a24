"""The models that take photos: where each comes from, and what it is calibrated and judged on."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from benchmarks.photos import PRESET, tensor
from benchmarks.zoo.catalog import LIGHT, side_of
from benchmarks.zoo.measure import Result, measure
from bittrue.files import replacing
from bittrue.images import Preprocess, as_preprocess, find_images

CALIBRATION_PHOTOS = 20
UNSEEN_PHOTOS = 8
SETTLING_PHOTOS = 8


def preprocess_of(name: str) -> Preprocess:
    preset, side = as_preprocess(PRESET), side_of(name)
    return preset if preset.size == (side, side) else replace(preset, resize=side, crop=side)


def photos(folder: Path, count: int) -> list[Path]:
    """Spread over the folder, since neighbours may be of one class."""
    found = find_images(folder)
    return found[:: max(1, len(found) // count)][:count]


def exported(name: str, images: Path, work: Path) -> Path:
    path = work / f"{name}.onnx"
    if path.exists():
        return path
    if name in LIGHT:
        with replacing(path) as partial:
            shutil.copy(Path(onnx.__file__).parent / "backend/test/data/light" / path.name, partial)
    else:
        # Imported here, since no other group needs PyTorch.
        from benchmarks.zoo.exports import export

        chosen = photos(images / "calibration", SETTLING_PHOTOS)
        export(name, np.concatenate([tensor(photo, preprocess_of(name)) for photo in chosen]), path)
    return path


def measure_on_photos(name: str, images: Path, work: Path) -> Result:
    preprocess = preprocess_of(name)
    calibration = photos(images / "calibration", CALIBRATION_PHOTOS)
    unseen = [tensor(photo, preprocess) for photo in photos(images / "validation", UNSEEN_PHOTOS)]
    return measure(exported(name, images, work), calibration, unseen, preprocess)
