"""Weights and biases in the order and form that the kernels read."""

import math
from itertools import product

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.lanes import Array
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.kernels import direct
from bittrue.cpu.kernels.depthwise import Patch
from bittrue.cpu.kernels.direct import Runs
from bittrue.cpu.kernels.kernel import Map
from bittrue.cpu.kernels.product import LINE
from bittrue.graph import Activation, Add, Linear, Multiply, Winograd
from bittrue.graph.linear import grouped_range


def _pad_to(values: Array, axis: int, multiple: int) -> Array:
    pads = [(0, 0)] * values.ndim
    pads[axis] = (0, -values.shape[axis] % multiple)
    return np.pad(values, pads) if pads[axis][1] else values


def _steps(weights: Array) -> Array:
    return _pad_to(weights, -1, DEPTH).reshape(*weights.shape[:-1], -1, DEPTH)


def weight_runs(weights: Array, inputs: int, groups: int, across: int) -> Array:
    """[output, run, weight], for so many inputs in all, groups, and runs in a kernel row."""
    merged = np.moveaxis(_merge_groups(weights, inputs // groups, inputs), 1, -1)
    return merged.reshape(len(merged), merged.shape[1] * across, -1)


def direct_weights(
    weights: Array, source: Map, isa: Isa, runs: Runs, vectors: int, groups: int
) -> Array:
    planes, count = direct.planes(source), runs.down * runs.across
    size, blocks = vectors // planes * isa.lanes, []
    unpacked = _folded(weight_runs(weights, source.channels, groups, runs.across), runs.fold)
    for group in np.split(unpacked, groups):
        for first in range(0, len(group), size):
            block = _pad_to(group[first : first + size], 0, isa.lanes)
            block = block.reshape(-1, 1, isa.lanes, count, block[0].size // count, 1)
            if planes == 2:  # one register of sums sees only low bytes, and the next only high ones
                block = block * np.eye(2, dtype=np.int8)[:, None, None, None, :]
            outputs = len(block) * planes * isa.lanes
            block = _steps(_pad_to(block.reshape(outputs, count, -1), -1, runs.steps * DEPTH))
            blocks.append(
                isa.for_operand(source.dtype).pack(block.reshape(outputs, -1, DEPTH)).ravel()
            )
    return np.concatenate(blocks)


def _folded(runs: Array, fold: int) -> Array:
    """Each output as so many, which take its steps in turn."""
    if fold == 1:
        return runs
    outputs, count, _ = runs.shape
    turns = _pad_to(runs, -1, fold * DEPTH).reshape(outputs, count, -1, fold, DEPTH)
    return np.moveaxis(turns, 3, 1).reshape(outputs * fold, count, -1)


def _merge_groups(weights: Array, merged_inputs: int, all_inputs: int) -> Array:
    """The same convolution in fewer groups, with zeros between the channels that do not meet."""
    outputs, inputs, *kernel = weights.shape
    if inputs == merged_inputs:
        return weights
    merged = np.zeros((outputs, merged_inputs // inputs, inputs, *kernel), np.int8)
    group = np.arange(outputs) // (outputs * inputs // all_inputs)
    merged[np.arange(outputs), group % merged.shape[1]] = weights
    return merged.reshape(outputs, merged_inputs, *kernel)


def depthwise_weights(weights: Array, isa: Isa, patch: Patch) -> Array:
    """For each output row of a patch, the kernel lies one input row further down."""
    shifted = [
        np.pad(weights[:, 0], ((0, 0), (y, patch.down - 1 - y), (0, 0))) for y in range(patch.down)
    ]
    padded = _pad_to(_pad_to(np.stack(shifted), 1, isa.lanes), 2, patch.depth)
    down, channels, rows, columns = padded.shape
    split = padded.reshape(
        down, channels // isa.lanes, isa.lanes, rows // patch.depth, patch.depth, columns
    )
    return split.transpose(1, 3, 0, 5, 2, 4).astype(f"int{32 // patch.depth}")


def winograd_weights(layer: Winograd, isa: Isa, vectors: int) -> Array:
    size, taps, blocks = vectors * isa.lanes, layer.tile.taps, []
    groups = zip(*(np.split(a, layer.groups, 1) for a in (layer.weights, layer.gain)), strict=True)
    for group, first in product(groups, range(0, layer.output.channels // layer.groups, size)):
        weights, gain = (_pad_to(a[:, first : first + size], 1, isa.lanes) for a in group)
        start = weights.sum(2, dtype=np.int32) * np.int32(-isa.tile_offset)
        matrix = isa.pack(_steps(weights)).reshape(taps, -1)
        blocks.append(np.hstack([start.view(np.int8), gain.copy().view(np.int8), matrix]).ravel())
    return np.concatenate(blocks)


def shrink_table(layer: Winograd, isa: Isa) -> Array:
    lanes = 2 * isa.lanes
    padded = _pad_to(layer.shrink.reshape(layer.tile.taps, layer.groups, -1), 2, lanes)
    return padded.reshape(layer.tile.taps, -1, lanes).swapaxes(0, 1)


def write_sparse(weights: Array, packed: Array) -> None:
    """As [tap, input, output]."""
    outputs, channels = weights.shape[:2]
    taps = weights.reshape(outputs, channels, -1)
    count = math.ceil(4 * LINE / taps.shape[2])
    for first in range(0, channels, count):  # a slice that stays in cache while it is transposed
        part = slice(first, first + count)
        packed[:, part, :outputs] = taps[:, part].copy().T


def accumulator(layer: Linear | Add | Multiply | Activation) -> str:
    return "int32" if layer.sums.bits <= 32 else "int64"


def folded_bias(layer: Linear, weights: Array | None, excess: int = 0) -> Array:
    """The bias for `weights` times codes less `excess`. It may wrap; the whole sum cannot."""
    bias = layer.bias.astype(np.int64)
    if weights is not None:
        bias -= _sum_of_zero_points(layer, weights, excess)
    if layer.residual is not None and layer.residual_gain is not None:
        bias -= layer.residual_gain * layer.residual.quantization.zero_point.astype(np.int64)
    return bias.astype(accumulator(layer))


def bias_parts(layer: Linear, weights: Array, excess: int, across: int) -> Array:
    """What a window's runs add to `folded_bias`, summed over both axes from an empty start."""
    rows = np.split(weights, weights.shape[2], 2)
    parts = [
        [_sum_of_zero_points(layer, run, excess) for run in np.split(row, across, 3)]
        for row in rows
    ]
    summed: Array = np.pad(np.array(parts).cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0)))
    return (-summed).astype(accumulator(layer))


def _sum_of_zero_points(layer: Linear, weights: Array, excess: int) -> Array:
    zero = layer.input.quantization.zero_point.astype(np.int64) - excess
    if not zero.any():
        return np.zeros(len(weights), np.int64)
    return grouped_range(weights, Interval(zero, zero)).low
