"""Describing a model's layers, and watching them on images."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bittrue.arith.quality import Sqnr
from bittrue.cpu import choose_isa
from bittrue.errors import require
from bittrue.files import PathLike
from bittrue.graph import Operator
from bittrue.model import Model
from bittrue.model.tracing import watched
from bittrue.reference import Arithmetic, LayerTrace
from bittrue.report.inspection.description import describe
from bittrue.report.inspection.meter import Meter
from bittrue.report.inspection.noise import Noise
from bittrue.report.inspection.records import Inspection
from bittrue.report.progress import Progress
from bittrue.report.samples import Skipped, find_inputs, naming, read_batches


def inspect(
    model: Model,
    images: PathLike | None = None,
    against: PathLike | None = None,
    progress: Progress | None = None,
) -> Inspection:
    """Each layer's algorithm, constants and proven register widths.

    Args:
        images: A folder of images or .npy files, or one such file. Adds the widest values seen,
            saturation, histograms and times.
        against: The float ONNX model. With images, adds each layer's SQNR.
    """
    if images is not None:
        return _measure(model, Path(images), against, progress)
    require(against is None, "a comparison with the float model needs images too (--images)")
    return Inspection(model.integer_only, list(map(describe, model.graph.operators)))


def _measure(
    model: Model, folder: Path, against: PathLike | None, progress: Progress | None
) -> Inspection:
    graph, paths = model.graph, find_inputs([folder])
    meters = {layer: Meter(layer) for layer in graph.operators}
    noise = None if against is None else Noise(graph, against, model.threads)
    skipped = Skipped()

    def watch(layer: Operator, trace: LayerTrace) -> None:
        meters[layer].add(trace)
        if noise:
            noise.add(layer, trace.output)

    run, samples = watched(graph, model.engine, Arithmetic(), watch), 0
    seconds: dict[str, float] = {}
    for batch in read_batches(model, paths, skipped.add, progress):
        with naming(batch.path):
            for sample in graph.split(model.checked(batch.feeds)):
                if noise:
                    noise.start(sample)
                run(sample)
                samples += 1
        if not seconds:
            seconds = model.time_layers(batch.feeds)
    skipped.require_rest(paths, folder)

    alone, accumulated = map(_decibels, (noise.alone, noise.accumulated) if noise else ({}, {}))
    layers = [
        replace(
            meter.annotate(describe(layer)),
            sqnr_alone=alone.get(layer),
            sqnr_accumulated=accumulated.get(layer),
            seconds=seconds.get(layer.name),
        )
        for layer, meter in meters.items()
    ]
    worst = graph.operators.index(min(alone, key=alone.__getitem__)) if alone else None
    isa = choose_isa(model.isa).name
    return Inspection(model.integer_only, layers, samples, worst, isa, model.threads, {**skipped})


def _decibels(meters: Mapping[Operator, Sqnr]) -> dict[Operator, float]:
    return {layer: meter.decibels for layer, meter in meters.items()}
