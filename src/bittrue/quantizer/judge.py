"""Measuring an integer graph against float, on the samples that were held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.arith.quality import Sqnr
from bittrue.graph import Graph
from bittrue.graph.tensor import holds_class_scores
from bittrue.quantizer.calibration import Sample

Runner = Callable[[Sequence[Array]], list[Array]]


@dataclass(frozen=True)
class Score:
    decibels: dict[str, float]  # by output
    agreement: float | None  # of a classifier's top class

    @property
    def worst(self) -> float:
        return min(self.decibels.values())

    @property
    def noise(self) -> float:
        return float(10 ** (-self.worst / 10))


def judge(graph: Graph, run: Runner, trials: Sequence[tuple[Sample, Sample]]) -> Score:
    meters, agreed = {tensor.name: Sqnr() for tensor in graph.outputs}, []
    for inputs, expected in trials:
        results = run([inputs[tensor.name] for tensor in graph.inputs])
        for tensor, result in zip(graph.outputs, results, strict=True):
            scores = holds_class_scores(tensor.shape)
            meters[tensor.name].add(expected[tensor.name], result, centre=scores)
            agreed += [expected[tensor.name].argmax() == result.argmax()] if scores else []
    decibels = {name: meter.decibels for name, meter in meters.items()}
    return Score(decibels, float(np.mean(agreed)) if agreed else None)
