"""One pass over the samples: most are fitted, and a few are held out to judge the result."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bittrue.arith import TILES
from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph.tensor import without
from bittrue.importer.model import FloatModel
from bittrue.importer.nodes import Constant, Conv, FloatGraph, Select
from bittrue.quantizer.bounding import find_bounds
from bittrue.quantizer.channels import required_axis
from bittrue.quantizer.crew import Crew
from bittrue.quantizer.needs import Need
from bittrue.quantizer.statistics import (
    Moments,
    Range,
    TileStatistics,
    WindowStatistics,
    is_endless,
)

Sample = Mapping[str, Array]

HOLD_OUT_EVERY = 6
MOST_HELD_OUT = 16
SAMPLES_AHEAD = 2  # in the float model, while an earlier one is fitted; each holds all its tensors
RANGES_A_JOB = 16
NOISE_TRIALS = 4
NOISE_SIDE = 128


@dataclass
class Calibration:
    ranges: dict[str, Range]
    windows: dict[Conv, WindowStatistics]
    tiles: dict[tuple[Conv, str], TileStatistics]
    fitted: int = 0
    held_out: int = 0
    trials: list[tuple[Sample, Sample]] = field(default_factory=list)  # inputs and float outputs

    def range_of(self, name: str) -> Range:
        require(
            name in self.ranges, f"the model gives no scale for {name!r}; supply calibration data"
        )
        return self.ranges[name]


def calibrate(
    model: FloatModel,
    needs: dict[str, Need],
    candidates: dict[Conv, list[str]],
    histograms: bool,
    samples: Iterable[Sample],
    advance: Callable[[int], None],
    crew: Crew,
) -> Calibration:
    """`candidates` names the Winograd tiles that each layer may get."""
    graph, judged = model.graph, model.graph.judged
    layers = [
        n
        for n in graph.nodes
        if isinstance(n, Conv) and (n.weight_scale is None or n in candidates)
    ]
    # A pad of minus infinity is there for a maximum to ignore, so it must not widen any range.
    masked = {
        n.outputs[0]: n.inputs[0]
        for n in graph.nodes
        if isinstance(n, Select) and is_endless(n.fill)
    }
    constants = {node.outputs[0] for node in graph.nodes if isinstance(node, Constant)}
    unwatched = constants | graph.decided
    watched = [name for name in needs if name not in unwatched]
    found = Calibration(
        {name: Range(name, needs[name].axis) for name in watched if name not in masked}, {}, {}
    )
    for layer in layers:
        channels, shape = layer.weights.shape[1], graph.shapes[layer.outputs[0]]
        one_row = None not in shape and np.prod(np.array(shape)) == len(layer.weights)
        found.windows[layer] = WindowStatistics(layer.window, channels, layer.groups, bool(one_row))
        for name in candidates.get(layer, ()):
            found.tiles[layer, name] = TileStatistics(
                layer.window, channels, layer.groups, TILES[name], histograms
            )

    # The callers work too, so with one thread fewer the passes in flight fill every core.
    run, rng = model.runner(watched, max(crew.threads - 1, 1)), np.random.default_rng(0)
    fitted_trials: list[tuple[Sample, Sample]] = []
    passes = crew.stream(lambda s: (s, run(s)), _checked(model, samples), SAMPLES_AHEAD)
    for index, (sample, tensors) in enumerate(passes):
        # Copies, since any one of ONNX Runtime's arrays keeps all of its arena alive.
        trial = sample, {name: tensors[name].copy() for name in judged}
        turn, phase = divmod(index, HOLD_OUT_EVERY)
        offered = phase == HOLD_OUT_EVERY // 2
        if offered and turn < MOST_HELD_OUT:
            found.held_out += 1
            found.trials.append(trial)
        else:
            # Samples are often sorted by class, so late ones get an equal chance to judge.
            if offered and (place := rng.integers(turn + 1)) < MOST_HELD_OUT:
                tensors |= run(found.trials[place][0])
                found.trials[place] = trial
            fitted_trials += [trial] if index < HOLD_OUT_EVERY else []
            _fit(found, tensors, crew)
        tensors.clear()  # before the next pass begins
        advance(index + 1)
    require(found.fitted, "the calibration data holds no sample")
    moments = [each.moments for each in found.windows.values()]
    crew.map(Moments.settle, moments + [each.moments for each in found.tiles.values()])
    found.trials = found.trials or fitted_trials
    found.ranges |= {
        name: found.ranges[source] for name, source in masked.items() if source in found.ranges
    }
    return found


def without_samples(model: FloatModel, needs: dict[str, Need]) -> Calibration:
    """For a model that is already quantized. It is judged on noise that fills its inputs' codes."""
    graph, found = model.graph, Calibration({}, {}, {})
    require(graph.given, "this model is not quantized already, so it needs calibration data")
    for name, bound in find_bounds(graph).items():
        axis, shape = needs[name].axis, graph.shapes[name]
        found.ranges[name] = Range(name, axis)
        ends = np.outer(bound, np.ones(shape[axis] or 1))
        found.ranges[name].add(ends.T if axis == 0 else ends.reshape(2, *[1] * (axis - 1), -1))
    rng, run = np.random.default_rng(0), model.runner(graph.judged)
    limits = {port.name: _first_bound(graph, found, port.name) for port in graph.inputs}
    for _ in range(NOISE_TRIALS):
        shapes = {name: [size or NOISE_SIDE for size in graph.shapes[name]] for name in limits}
        sample = {
            name: rng.uniform(*limits[name], shapes[name]).astype(np.float32) for name in limits
        }
        found.trials.append((sample, run(sample)))
    model.check_batch(found.trials[0][0])
    return found


def _first_bound(graph: FloatGraph, found: Calibration, name: str) -> tuple[float, float]:
    """The range of the first tensor from an input on that has one."""
    for node in graph.nodes:
        if name not in found.ranges and name in node.inputs:
            name = node.outputs[0]
    return found.range_of(name).ends


def _checked(model: FloatModel, samples: Iterable[Sample]) -> Iterator[Sample]:
    for index, sample in enumerate(samples):
        if index == 0:
            model.check_batch(sample)
        yield sample


def _fit(found: Calibration, tensors: Sample, crew: Crew) -> None:
    """Each statistic takes the samples in their order, so its sums never depend on threads."""
    ranges = list(found.ranges.values())
    jobs = [
        crew.start(partial(_fit_ranges, ranges[first : first + RANGES_A_JOB], tensors))
        for first in range(0, len(ranges), RANGES_A_JOB)
    ]
    jobs += [crew.start(partial(_fit_layer, found, tensors, layer)) for layer in found.windows]
    for job in jobs:
        crew.result(job)
    found.fitted += 1


def _fit_ranges(ranges: list[Range], tensors: Sample) -> None:
    for extremes in ranges:
        extremes.add(tensors[extremes.name])


def _fit_layer(found: Calibration, tensors: Mapping[str, Array], layer: Conv) -> None:
    values = tensors[layer.inputs[0]]
    axis = required_axis(layer, values.ndim) or 0
    pixels = values.transpose(*without(range(values.ndim), axis), axis)
    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    tiles = [found.tiles[layer, name] for name in TILES if (layer, name) in found.tiles]
    if tiles:  # they read most of the map, so it is transposed once for all
        pixels = np.ascontiguousarray(pixels)
    found.windows[layer].add(pixels)
    for statistics in tiles:
        statistics.add(pixels)
