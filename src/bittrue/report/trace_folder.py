"""A trace as a folder of golden vectors, with a manifest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bittrue.arith.exponent import below_greatest
from bittrue.arith.lanes import Array
from bittrue.files import PathLike, new_folder
from bittrue.graph import Operator
from bittrue.model import Model, tracing
from bittrue.model.model import Feeds
from bittrue.reference import Arithmetic, LayerTrace
from bittrue.report.layer_values import computed, constants
from bittrue.report.vector_files import Vector, write_vector

MANIFEST = "manifest.json"
VERSION = 1


@dataclass(frozen=True)
class TracedLayer:
    """`changed_outputs` counts the output codes that differ from the stored model's."""

    name: str
    type: str
    folder: str
    inputs: list[str]
    output: str
    settings: dict[str, Any]
    arrays: dict[str, Vector]
    saturated_low: int
    saturated_high: int
    accumulations: int
    overflows: int
    changed_outputs: int


@dataclass(frozen=True)
class Manifest:
    """`classify` holds the softmax that follows a classifier. `top1` has each sample's class."""

    version: int
    accumulator_bits: int | None
    overflow: str
    rounding: str
    first_overflow: str | None
    top1: list[int] | None
    wide_top1: list[int] | None
    float_segments: list[str]
    layers: list[TracedLayer]
    classify: list[TracedLayer]


def write_trace(
    model: Model,
    feeds: Feeds,
    folder: PathLike,
    accumulator_bits: int | None = None,
    overflow: str = "wrap",
    rounding: str = "half_even",
) -> Manifest:
    """Write `model.trace` into a folder that is new or empty."""
    arithmetic, batches = Arithmetic(accumulator_bits, overflow, rounding), model.checked(feeds)
    with new_folder(folder) as root:
        ours, wide = _trace(model, batches, arithmetic), None
        if not arithmetic.is_stored:
            wide = _trace(model, batches, Arithmetic())
        layers = [
            _write_layer(root, number, layer, record, wide.layers[layer] if wide else None)
            for number, (layer, record) in enumerate(ours.layers.items())
        ]
        count = sum(layer in ours.layers for layer in model.graph.operators)
        manifest = Manifest(
            version=VERSION,
            accumulator_bits=None if accumulator_bits is None else int(accumulator_bits),
            overflow=overflow,
            rounding=rounding,
            first_overflow=next((layer.name for layer in layers if layer.overflows), None),
            top1=_first_classes(model, ours),
            wide_top1=_first_classes(model, wide or ours),
            float_segments=[segment.name for segment in model.graph.float_segments],
            layers=layers[:count],
            classify=layers[count:],
        )
        (root / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    return manifest


def _trace(model: Model, batches: list[Array], arithmetic: Arithmetic) -> tracing.Trace:
    """The model's layers, then those that `classify` adds."""
    trace = tracing.trace(model.graph, batches, model.engine, arithmetic)
    if model.softmax_graph is not None:
        logits = below_greatest(_scores(trace))
        softmax = tracing.trace(model.softmax_graph, [logits], model.engine, arithmetic)
        trace.layers.update(softmax.layers)
    return trace


def _scores(trace: tracing.Trace) -> Array:
    return trace.outputs[0].reshape(len(trace.outputs[0]), -1)


def _first_classes(model: Model, trace: tracing.Trace) -> list[int] | None:
    return _scores(trace).argmax(1).tolist() if model.is_classifier else None


def _write_layer(
    root: Path, number: int, layer: Operator, record: LayerTrace, wide: LayerTrace | None
) -> TracedLayer:
    kind = type(layer).__name__
    folder = f"{number:03}_{kind}"  # a layer's name is a user's text, and never a path
    values = constants(layer) | computed(layer, record)
    if wide is not None:
        beside = computed(layer, wide)
        values |= {f"wide_{name}": beside[name] for name in ("sums", "output") if name in beside}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    (root / folder).mkdir()
    return TracedLayer(
        name=layer.name,
        type=kind,
        folder=folder,
        inputs=[tensor.name for tensor in layer.inputs],
        output=layer.output.name,
        settings={name: value for name, value in values.items() if name not in arrays},
        arrays={name: write_vector(root, f"{folder}/{name}", a) for name, a in arrays.items()},
        saturated_low=record.saturated_low,
        saturated_high=record.saturated_high,
        accumulations=record.accumulations,
        overflows=record.overflows,
        changed_outputs=0 if wide is None else int(np.count_nonzero(record.output != wide.output)),
    )
