"""Measuring an integer graph against float, on the samples that were held out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bittrue.arith.quality import Sqnr
from bittrue.graph.tensor import holds_class_scores
from bittrue.importer import nodes
from bittrue.importer.nodes import FloatGraph
from bittrue.quantizer.calibration import Sample
from bittrue.quantizer.stages import Values

FLAT = 1e-4  # scores that differ by less than this share of their size rank nothing


@dataclass(frozen=True)
class Score:
    decibels: dict[str, float]  # by output, and by part of one that joins several
    agreement: float | None  # of a classifier's top class

    @property
    def worst(self) -> float:
        return min(self.decibels.values())

    @property
    def noise(self) -> float:
        return float(10 ** (-self.worst / 10))


Verdict = Callable[[], Score]  # waits for a trial that is under way


def judge(source: FloatGraph, outputs: Values, trials: Sequence[tuple[Sample, Sample]]) -> Score:
    meters: defaultdict[str, Sqnr] = defaultdict(Sqnr)
    agreed = []
    for results, (_, expected) in zip(outputs, trials, strict=True):
        for name, result in zip(source.judged, results, strict=True):
            exact = expected[name]
            ranks = (
                holds_class_scores(source.shapes[name])
                and np.ptp(exact) > FLAT * np.abs(exact).max()
            )
            meters[name].add(exact, result, centre=bool(ranks))
            agreed += [exact.argmax() == result.argmax()] if ranks else []
            for label, part in _parts(source, name):
                meters[label].add(exact[part], result[part])
    decibels = {name: meter.decibels for name, meter in meters.items()}
    return Score(decibels, float(np.mean(agreed)) if agreed else None)


def _parts(source: FloatGraph, output: str) -> Iterator[tuple[str, tuple[slice, ...]]]:
    """What a final Concat joins: a detector's boxes would hide the loss of all its scores."""
    producers = {node.outputs[0]: node for node in source.nodes}
    node, axes = producers.get(output), list(range(len(source.shapes[output])))
    while isinstance(node, nodes.Transpose):
        axes = list(map(node.order.__getitem__, axes))
        node = producers.get(node.inputs[0])
    if isinstance(node, nodes.Concat) and source.shapes[node.outputs[0]][node.axis]:
        start, axis = 0, axes.index(node.axis)
        for name in node.inputs:
            stop = start + (source.shapes[name][node.axis] or 0)
            yield f"{output}[{start}:{stop}]", (*[slice(None)] * axis, slice(start, stop))
            start = stop
