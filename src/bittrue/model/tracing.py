"""Every integer layer's work on a batch."""

from collections.abc import Sequence

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.graph import FloatSegment, Graph
from bittrue.model.engine import Engine, Runner, run_segments
from bittrue.reference import LayerTrace, ReferenceExecutor


def trace(graph: Graph, batches: Sequence[Array], engine: Engine) -> dict[str, LayerTrace]:
    records: dict[str, list[LayerTrace]] = {}

    def load(part: Graph | FloatSegment) -> Runner:
        if isinstance(part, FloatSegment):
            return engine.load_segment(part)

        def run(sample: Sequence[Array]) -> list[Array]:
            values = {}
            for layer, record in ReferenceExecutor(part).layers(sample):
                records.setdefault(layer.name, []).append(record)
                values[layer.output] = record.output
            return [values[tensor] for tensor in part.outputs]

        return run

    run_segments(graph, load)(batches)
    return {name: _join(samples) for name, samples in records.items()}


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
    )
