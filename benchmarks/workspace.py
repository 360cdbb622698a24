"""The work folder: exported models, quantized models and their logits, each made once."""

import importlib
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

import bittrue
from benchmarks.engines import Engine
from benchmarks.photos import PRESET, Calibration, Tensor, fingerprint, tensor
from benchmarks.suite import CLASSES, export
from bittrue.errors import require
from bittrue.files import replacing
from bittrue.images import Preprocess, find_images
from bittrue.images.labels import labels_from_file


@dataclass(frozen=True)
class Cost:
    """What quantizing took."""

    seconds: float
    peak_bytes: int


def isolated[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a function in a new process, which takes its threads and its memory with it."""
    # A spawned process would start with this one's peak memory on its account.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, initializer=_keep_stdout_for_results) as pool:
        return pool.submit(function, *args, **kwargs).result()


def _keep_stdout_for_results() -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


class Workspace:
    def __init__(
        self, folder: Path, images: Path, isa: str | None, samples: int | None = None
    ) -> None:
        """With `samples`, only so many calibration photos are used, evenly spread over all."""
        photos = find_images(images / "calibration")
        samples = samples or len(photos)
        require(samples <= len(photos), f"there are only {len(photos)} calibration photos")
        self.calibration = [photos[n * len(photos) // samples] for n in range(samples)]
        self.validation = find_images(images / "validation")
        self.labels = labels_from_file(
            images / "validation.csv", images / "validation", self.validation, CLASSES, None
        )
        self.folder = folder
        self._quantized = folder / f"calibration-{fingerprint(self.calibration)}"
        self._logits_suffix = f".{isa or 'host'}.{fingerprint(self.validation)}.npy"
        self._quantized.mkdir(parents=True, exist_ok=True)

    def exported(self, model: str) -> Path:
        path = self.folder / f"{model}.onnx"
        if not path.exists():
            isolated(export, model, path)
        return path

    def quantized(
        self, model: str, engine: Engine, anew: bool, preprocess: str | Preprocess = PRESET
    ) -> tuple[Path, Cost]:
        path = self._quantized / f"{model}.{engine.name}{engine.suffix}"
        # The record is written last, so it also says that the model is whole.
        record = path.with_suffix(".json")
        if anew or not record.exists():
            record.unlink(missing_ok=True)
            calibration = Calibration(self.calibration, preprocess)
            cost = isolated(_quantize, engine, self.exported(model), calibration, path)
            record.write_bytes(msgspec.json.encode(cost))
        return path, msgspec.json.decode(record.read_bytes(), type=Cost)

    def for_target(self, model: str, target: str, anew: bool) -> Path:
        """Our file for a target that need not be this machine."""
        path = self._quantized / f"{model}.for-{target}.safetensors"
        if anew or not path.exists():
            isolated(_quantize_for, target, self.exported(model), self.calibration, path)
        return path

    def logits(self, engine: Engine, model: Path, threads: int, anew: bool = False) -> Tensor:
        """One row for each validation photo."""
        path = model.with_suffix(self._logits_suffix)
        if anew or not path.exists() or path.stat().st_mtime < model.stat().st_mtime:
            rows = isolated(_logits, engine, model, self.validation, threads)
            with replacing(path) as partial, partial.open("wb") as file:
                np.save(file, rows)
        logits: Tensor = np.load(path)
        return logits


def _quantize_for(target: str, source: Path, photos: list[Path], path: Path) -> None:
    bittrue.quantize(source, photos, preprocess=PRESET, target=target).save(path)


def _quantize(engine: Engine, source: Path, calibration: Calibration, path: Path) -> Cost:
    os.environ["BITTRUE_CACHE"] = "off"  # as on a first use
    for library in engine.libraries:
        importlib.import_module(library)
    start = time.perf_counter()
    engine.quantize(source, calibration, path)
    seconds = time.perf_counter() - start
    return Cost(seconds, max(peak_bytes(), peak_bytes(resource.RUSAGE_CHILDREN)))


def peak_bytes(whose: int = resource.RUSAGE_SELF) -> int:
    peak = resource.getrusage(whose).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _logits(engine: Engine, model: Path, images: list[Path], threads: int) -> Tensor:
    call = engine.load(model, threads)
    return np.concatenate([call(tensor(image)) for image in images])
