"""Running a graph in the reference, and watching every integer layer's work."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu import choose_isa
from bittrue.cpu.narrow import narrow_product
from bittrue.graph import FloatSegment, Graph, Operator
from bittrue.model.engine import Engine, Runner, run_segments
from bittrue.reference import Arithmetic, LayerTrace, ReferenceExecutor


class Trace(NamedTuple):
    layers: dict[Operator, LayerTrace]
    outputs: list[Array]


def watched(
    graph: Graph,
    engine: Engine,
    arithmetic: Arithmetic,
    watch: Callable[[Operator, LayerTrace], None],
) -> Runner:
    """A runner that shows `watch` each integer layer of each sample."""
    if engine.backend == "cpu":
        kernel = partial(narrow_product, choose_isa(engine.isa))
        arithmetic = replace(arithmetic, narrow_product=kernel)

    def load(part: Graph | FloatSegment) -> Runner:
        if isinstance(part, FloatSegment):
            return engine.load_segment(part)

        def run(sample: Sequence[Array]) -> list[Array]:
            values = {}
            for layer, record in ReferenceExecutor(part, arithmetic).layers(sample):
                watch(layer, record)
                values[layer.output] = record.output
            return [values[tensor] for tensor in part.outputs]

        return run

    return run_segments(graph, load)


def trace(graph: Graph, batches: Sequence[Array], engine: Engine, arithmetic: Arithmetic) -> Trace:
    records: dict[Operator, list[LayerTrace]] = {}

    def keep(layer: Operator, record: LayerTrace) -> None:
        records.setdefault(layer, []).append(record)

    outputs = watched(graph, engine, arithmetic, keep)(batches)
    return Trace({layer: _join(samples) for layer, samples in records.items()}, outputs)


def _join(samples: list[LayerTrace]) -> LayerTrace:
    def join(arrays: Sequence[Array | None]) -> Array | None:
        return None if arrays[0] is None else np.concatenate([a for a in arrays if a is not None])

    return LayerTrace(
        output=np.concatenate([sample.output for sample in samples]),
        inputs=tuple(map(np.concatenate, zip(*(sample.inputs for sample in samples), strict=True))),
        sums=join([sample.sums for sample in samples]),
        unclamped=join([sample.unclamped for sample in samples]),
        stages={
            name: np.concatenate([s.stages[name] for s in samples]) for name in samples[0].stages
        },
        accumulations=sum(sample.accumulations for sample in samples),
        overflows=sum(sample.overflows for sample in samples),
    )
