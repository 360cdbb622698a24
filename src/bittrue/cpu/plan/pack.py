"""Weights and biases in the order and form that the kernels read."""

import numpy as np

from bittrue.arith.bounds import Interval, dot_range
from bittrue.arith.lanes import Array
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.kernels.direct import Runs
from bittrue.graph import Convolution, Linear, Winograd


def _pad_to(values: Array, axis: int, multiple: int) -> Array:
    pads = [(0, 0)] * values.ndim
    pads[axis] = (0, -values.shape[axis] % multiple)
    return np.pad(values, pads) if pads[axis][1] else values


def _steps(weights: Array) -> Array:
    return _pad_to(weights, -1, DEPTH).reshape(*weights.shape[:-1], -1, DEPTH)


def direct_weights(layer: Convolution, isa: Isa, runs: Runs, vectors: int) -> Array:
    planes = np.dtype(layer.input.dtype).itemsize
    size, blocks = vectors // planes * isa.lanes, []
    for first in range(0, layer.output.channels, size):
        block = _pad_to(np.moveaxis(layer.weights[first : first + size], 1, -1), 0, isa.lanes)
        block = block.reshape(
            -1, 1, isa.lanes, runs.down * runs.across, block[0].size // (runs.down * runs.across), 1
        )
        if planes == 2:  # one register of sums sees only low bytes, and the next only high ones
            block = block * np.eye(2, dtype=np.int8)[:, None, None, None, :]
        outputs = len(block) * planes * isa.lanes
        block = _steps(block.reshape(outputs, runs.down * runs.across, -1))
        blocks.append(isa.pack(block.reshape(outputs, -1, DEPTH)).ravel())
    return np.concatenate(blocks)


def winograd_weights(layer: Winograd, isa: Isa, vectors: int) -> Array:
    size, taps, blocks = vectors * isa.lanes, layer.tile.taps, []
    for first in range(0, layer.output.channels, size):
        weights, gain = (
            _pad_to(a[:, first : first + size], 1, isa.lanes) for a in (layer.weights, layer.gain)
        )
        start = weights.sum(2, dtype=np.int32) * np.int32(-isa.tile_offset)
        matrix = isa.pack(_steps(weights)).reshape(taps, -1)
        blocks.append(np.hstack([start.view(np.int8), gain.copy().view(np.int8), matrix]).ravel())
    return np.concatenate(blocks)


def shrink_table(layer: Winograd, isa: Isa) -> Array:
    lanes = 2 * isa.lanes
    return _pad_to(layer.shrink, 1, lanes).reshape(layer.tile.taps, -1, lanes).swapaxes(0, 1)


def folded_bias(layer: Linear) -> Array:
    """The bias for sums of plain codes. It may wrap: the finished sum is proven not to."""
    bias = layer.bias.astype(np.int64)
    zero = layer.input.quantization.zero_point.astype(np.int64)
    if isinstance(layer, Convolution) and zero.any():
        bias -= dot_range(layer.weights, Interval(zero, zero)).low
    if layer.residual is not None and layer.residual_gain is not None:
        bias -= layer.residual_gain * layer.residual.quantization.zero_point.astype(np.int64)
    return bias.astype(f"int{layer.accumulator_bits}")
