"""Quantize one model with default options, and measure it against float."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import bittrue
from benchmarks.photos import Tensor
from bittrue.arith.quality import Sqnr
from bittrue.images import Preprocess
from bittrue.report.float_model import load_float_model


@dataclass(frozen=True)
class Result:
    float_operators: dict[str, int]  # how many of each type
    sqnr: list[float]  # of each output, on samples that calibration never saw
    own_sqnr: float  # the worst figure that `quantize` itself reports
    same_bytes: bool  # from the cpu and reference back ends


def quantized_path(source: Path) -> Path:
    return source.with_suffix(".safetensors")


def measure(
    source: Path,
    calibration: Iterable[Path | Tensor],
    unseen: Sequence[Tensor],
    preprocess: Preprocess | None = None,
) -> Result:
    """Ours is saved beside the source, and it is that file which is measured."""
    path = quantized_path(source)
    path.unlink(missing_ok=True)
    bittrue.quantize(source, calibration, preprocess=preprocess).save(path)
    model, reference = bittrue.load(path), bittrue.load(path, backend="reference")
    run_float = load_float_model(source, model)
    samples = [{model.get_inputs()[0].name: batch} for batch in unseen]

    meters = defaultdict[int, Sqnr](Sqnr)
    for feeds in samples:
        for index, pair in enumerate(zip(run_float(feeds), model.run(None, feeds), strict=True)):
            meters[index].add(*pair, centre=model.summary.agreement is not None)
    ours, theirs = (
        [output.tobytes() for output in each.run(None, samples[0])] for each in (model, reference)
    )
    return Result(
        float_operators=dict(Counter(name.split()[0] for name in model.summary.float_operators)),
        sqnr=[meter.decibels for meter in meters.values()],
        own_sqnr=min(model.summary.sqnr.values()),
        same_bytes=ours == theirs,
    )
