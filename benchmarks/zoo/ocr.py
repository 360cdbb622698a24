"""PaddleOCR's three models in RapidOCR's pipeline, with its own sessions or with ours."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import bittrue
from benchmarks.photos import Tensor
from benchmarks.zoo import text
from benchmarks.zoo.measure import Result, measure, quantized_path
from bittrue.files import replacing

CALIBRATION_SEED, UNSEEN_SEED = 0, 1
COMPARED_LINES = 200
COMPARED_PAGES = 5


@dataclass(frozen=True)
class Stage:
    key: str  # RapidOCR's name for it
    file: str  # in the rapidocr wheel
    calibration_samples: int
    unseen_samples: int


STAGES = {
    "ocr_classifier": Stage("cls", "ch_ppocr_mobile_v2.0_cls_mobile.onnx", 100, 100),
    "ocr_detector": Stage("det", "PP-OCRv6_det_small.onnx", 20, 8),
    "ocr_recognizer": Stage("rec", "PP-OCRv6_rec_small.onnx", 100, 24),
}


@dataclass(frozen=True)
class Reading:
    """Of `total` rendered lines, how many."""

    total: int
    same_as_float: int
    right: int
    right_in_float: int


def exported(name: str, work: Path) -> Path:
    path = work / f"{name}.onnx"
    if not path.exists():
        with replacing(path) as partial:
            shutil.copy(str(files("rapidocr") / "models" / STAGES[name].file), partial)
    return path


class Reader:
    """RapidOCR. `sessions` replace its ONNX Runtime ones, by the names in STAGES."""

    def __init__(self, work: Path, sessions: Mapping[str, Any] | None = None) -> None:
        from rapidocr import RapidOCR

        # With every path given it downloads nothing. By default it would also enlarge small pages.
        paths = {f"{s.key.title()}.model_path": str(exported(n, work)) for n, s in STAGES.items()}
        self._ocr = RapidOCR(
            params={**paths, "Global.log_level": "error", "Det.limit_side_len": 32}
        )
        for name, session in (sessions or {}).items():
            self._holder(name).session = session

    def read_page(self, image: Image.Image) -> tuple[str, ...]:
        result = self._ocr(image, use_det=True, use_cls=True, use_rec=True)
        return tuple(getattr(result, "txts", None) or ())

    def read_line(self, image: Image.Image) -> tuple[str, ...]:
        return tuple(self._ocr(image, use_det=False, use_cls=False, use_rec=True).txts)

    def inputs(self, name: str, seed: int, count: int) -> list[Tensor]:
        """What the pipeline feeds one of its models, for rendered text."""
        key, holder = STAGES[name].key, self._holder(name)
        recorder = holder.session = _Recorder(holder.session)
        renderings = text.pages(seed) if key == "det" else text.lines(seed)
        for number, rendering in enumerate(islice(renderings, count)):
            image = rendering.image.rotate(180 if key == "cls" and number % 2 else 0)
            self._ocr(image, **{f"use_{stage.key}": stage.key == key for stage in STAGES.values()})
        holder.session = recorder.session
        return recorder.batches

    def _holder(self, name: str) -> Any:
        # RapidOCR's `session` setting takes nothing but ONNX Runtime's own class.
        return getattr(self._ocr, f"_load_{STAGES[name].key}_model")().session


class _Recorder:
    def __init__(self, session: Any) -> None:
        self.session, self.batches = session, list[Tensor]()

    def run(self, names: list[str], feeds: Mapping[str, Tensor]) -> Any:
        self.batches += map(np.array, feeds.values())
        return self.session.run(names, feeds)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.session, name)


def measure_stage(name: str, work: Path) -> Result:
    reader, stage = Reader(work), STAGES[name]
    calibration = reader.inputs(name, CALIBRATION_SEED, stage.calibration_samples)
    unseen = reader.inputs(name, UNSEEN_SEED, stage.unseen_samples)
    return measure(exported(name, work), calibration, unseen)


def compare_readings(work: Path) -> dict[str, Reading]:
    """Single lines through the recognizer, and pages through all three models."""
    ours = {name: bittrue.load(quantized_path(exported(name, work))) for name in STAGES}
    readers = Reader(work, ours), Reader(work)
    tasks = {
        "lines": (Reader.read_line, islice(text.lines(UNSEEN_SEED), COMPARED_LINES)),
        "pages": (Reader.read_page, islice(text.pages(UNSEEN_SEED), COMPARED_PAGES)),
    }
    readings = {}
    for task, (read, renderings) in tasks.items():
        counts = []
        for rendering in renderings:
            truth = set(rendering.lines)
            integer, exact = (set(read(reader, rendering.image)) for reader in readers)
            counts.append([*map(len, (truth, integer & exact, integer & truth, exact & truth))])
        readings[task] = Reading(*map(sum, zip(*counts, strict=True)))
    return readings
