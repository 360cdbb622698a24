"""One pass over the samples: most are fitted, and a few are held out to judge the result."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bittrue.arith import TILES
from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.importer.model import FloatModel
from bittrue.importer.nodes import Conv
from bittrue.quantizer.needs import Need, required_axis
from bittrue.quantizer.statistics import Range, TileStatistics, WindowStatistics

Sample = Mapping[str, Array]

HOLD_OUT_EVERY = 6
MOST_HELD_OUT = 16


@dataclass
class Calibration:
    ranges: dict[str, Range]
    windows: dict[Conv, WindowStatistics]
    tiles: dict[tuple[Conv, str], TileStatistics]
    fitted: int = 0
    held_out: int = 0
    trials: list[tuple[Sample, Sample]] = field(default_factory=list)  # inputs and float outputs


def calibrate(
    model: FloatModel,
    needs: dict[str, Need],
    candidates: dict[Conv, list[str]],
    histograms: bool,
    samples: Iterable[Sample],
    advance: Callable[[int], None],
    threads: int,
) -> Calibration:
    """`candidates` names the Winograd tiles that each layer may get."""
    graph = model.graph
    layers = [node for node in graph.nodes if isinstance(node, Conv)]
    found = Calibration({name: Range(name, need.axis) for name, need in needs.items()}, {}, {})
    for layer in layers:
        channels, shape = layer.weights.shape[1], graph.shapes[layer.outputs[0]]
        one_row = None not in shape and np.prod(np.array(shape)) == len(layer.weights)
        found.windows[layer] = WindowStatistics(layer.window, channels, bool(one_row))
        for name in candidates.get(layer, ()):
            found.tiles[layer, name] = TileStatistics(
                layer.window, channels, TILES[name], histograms
            )

    run = model.runner(list(needs))
    fitted_trials: list[tuple[Sample, Sample]] = []
    with ThreadPoolExecutor(threads) as pool:
        for index, sample in enumerate(samples):
            if index == 0:
                model.check_batch(sample)
            tensors = run(sample)
            trial = sample, {port.name: tensors[port.name] for port in graph.outputs}
            if index % HOLD_OUT_EVERY == HOLD_OUT_EVERY // 2 and found.held_out < MOST_HELD_OUT:
                found.held_out += 1
                found.trials.append(trial)
            else:
                found.fitted += 1
                fitted_trials += [trial] if index < HOLD_OUT_EVERY else []
                for name, extremes in found.ranges.items():
                    extremes.add(tensors[name])
                list(pool.map(partial(_fit_layer, found, tensors), layers))
            advance(index + 1)
    require(found.fitted, "the calibration data holds no sample")
    found.trials = found.trials or fitted_trials
    return found


def _fit_layer(found: Calibration, tensors: Mapping[str, Array], layer: Conv) -> None:
    values = tensors[layer.inputs[0]]
    pixels = np.moveaxis(values, required_axis(layer, values.shape) or 0, -1)
    pixels = np.ascontiguousarray(pixels.reshape(-1, *pixels.shape[-2:]))
    found.windows[layer].add(pixels)
    for name in TILES:
        if (layer, name) in found.tiles:
            found.tiles[layer, name].add(pixels)
