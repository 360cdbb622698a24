"""Milliseconds of models outside the suite, at any side."""

import statistics
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from benchmarks.engines import FLOAT, OURS, Engine, OnnxRuntime, contenders
from benchmarks.photos import PRESET, Tensor, fingerprint, tensor
from benchmarks.reshaping import reshaped
from benchmarks.scenarios import Row
from benchmarks.timing import median_ms, speedup
from benchmarks.workspace import Workspace, isolated
from bittrue.errors import require
from bittrue.files import replacing
from bittrue.images import as_preprocess


def measure(workspace: Workspace, options: Namespace) -> Iterator[Row]:
    for source in options.files:
        require(source.is_file(), f"{source} is no file")
    ratios: dict[int, list[float]] = {}
    for source, side in product(options.files, options.sides):
        case = f"{source.stem} {side}"
        preprocess = replace(as_preprocess(PRESET), resize=side * 8 // 7, crop=side)
        x = tensor(workspace.validation[0], preprocess)
        model = f"{source.stem}-{fingerprint([source])}-{side}"
        path = workspace.folder / f"{model}.onnx"
        if not path.exists():
            with replacing(path) as partial:
                partial.write_bytes(reshaped(source, {0: 1, 2: side, 3: side}))
        if not isolated(_runs, OnnxRuntime(), path, x):
            yield {"": case, "missing": "the float model cannot take this side"}
            continue

        files: dict[str, tuple[Engine, Path]] = (
            {} if options.isa else {FLOAT: (OnnxRuntime(), path)}
        )
        engines = contenders(options.isa)
        for engine in engines:
            anew = engine.name == OURS and not options.reuse
            try:
                quantized, _ = workspace.quantized(model, engine, anew, preprocess)
                if isolated(_runs, engine, quantized, x):
                    files[engine.name] = engine, quantized
            except Exception as error:  # each engine has its own kinds
                print(f"{engine.name} fails on {case}: {error}", file=sys.stderr)
        missing = ", ".join(engine.name for engine in engines if engine.name not in files)
        notes = {"missing": missing} if missing else {}
        if OURS not in files or len(files) < 2:
            yield {"": case, **notes}
            continue
        for threads in options.threads:
            times = isolated(median_ms, files, x, threads, options.seconds)
            ratios.setdefault(threads, []).append(speedup(times))
            yield {"": case, "threads": threads, "speedup": speedup(times), **times, **notes}
    for name, summarize in (("Geometric mean", statistics.geometric_mean), ("Least", min)):
        for threads, each in ratios.items():
            yield {"": f"{name} of {len(each)}", "threads": threads, "speedup": summarize(each)}


def _runs(engine: Engine, path: Path, x: Tensor) -> bool:
    try:
        engine.load(path, 1)(x)
    except Exception as error:
        print(f"{path.name} does not run: {error}", file=sys.stderr)
        return False
    return True
