"""One process runs both OCR models on many sizes, from an empty cache and from a full one."""

import os
import statistics
import time
import timeit
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.engines import FLOAT, OURS, Bittrue, Engine, OnnxRuntime
from benchmarks.photos import Tensor
from benchmarks.scenarios import Row
from benchmarks.workspace import Workspace, isolated
from benchmarks.zoo import ocr, text
from benchmarks.zoo.measure import quantized_path
from bittrue.errors import require

LINE_HEIGHT = 48
PAGE_STEP = 32  # the detector takes multiples of this
RENDERINGS = 5000  # past these, hardly a size is new

Size = tuple[int, int]


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    options.zoo.mkdir(parents=True, exist_ok=True)
    tasks = {
        "ocr_recognizer": _inputs(text.lines(ocr.UNSEEN_SEED), _line_size, options.lines),
        "ocr_detector": _inputs(text.pages(ocr.UNSEEN_SEED), _page_size, options.pages),
    }
    sources = {model: ocr.exported(model, options.zoo) for model in tasks}
    for model, source in sources.items():
        if not (options.reuse and quantized_path(source).exists()):
            isolated(ocr.measure_stage, model, options.zoo)
    engines: dict[str, tuple[Engine, dict[Path, list[Tensor]]]] = {
        OURS: (Bittrue(options.isa), {quantized_path(sources[m]): x for m, x in tasks.items()}),
        FLOAT: (OnnxRuntime(), {sources[m]: x for m, x in tasks.items()}),
    }
    for threads in options.threads:
        for name, (engine, work) in engines.items():
            with TemporaryDirectory() as cache:
                for state in ("cold", "warm"):
                    figures = isolated(_time, engine, work, threads, cache)
                    yield {"": f"{name}, {state}", "threads": threads, **figures}


def _line_size(width: int, height: int) -> Size:
    return width * LINE_HEIGHT // height, LINE_HEIGHT


def _page_size(width: int, height: int) -> Size:
    return round(width / PAGE_STEP) * PAGE_STEP, round(height / PAGE_STEP) * PAGE_STEP


def _inputs(
    renderings: Iterator[text.Rendering], fit: Callable[[int, int], Size], count: int
) -> list[Tensor]:
    inputs: dict[Size, Tensor] = {}
    for rendering in islice(renderings, RENDERINGS):
        size = fit(*rendering.image.size)
        planes = np.asarray(rendering.image.resize(size), np.float32).transpose(2, 0, 1)
        inputs[size] = np.ascontiguousarray(planes[None] / 127.5 - 1, np.float32)
        if len(inputs) == count:
            break
    require(len(inputs) == count, f"there are only {len(inputs)} different sizes, not {count}")
    return list(inputs.values())


def _time(engine: Engine, work: dict[Path, list[Tensor]], threads: int, cache: str) -> Row:
    """Each input runs twice. Only the first counts, and its excess is the new size's cost."""
    os.environ["BITTRUE_CACHE"] = cache
    import_module("bittrue.model" if isinstance(engine, Bittrue) else "onnxruntime")
    total, start, sizes = 0.0, 0.0, []
    for path, inputs in work.items():
        before = time.perf_counter()
        call = engine.load(path, threads)
        load = time.perf_counter() - before
        pairs = [timeit.repeat(partial(call, x), repeat=2, number=1) for x in inputs]
        first, *later = (new - again for new, again in pairs)
        total += load + sum(new for new, _ in pairs)
        start += load + first
        sizes += later
    return {
        "total s": total,
        "start s": start,
        "new size, median ms": 1e3 * statistics.median(sizes or [0]),
        "new size, worst ms": 1e3 * max(sizes, default=0),
    }
