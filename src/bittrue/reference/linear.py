"""Direct and Winograd convolution."""

import numpy as np

from bittrue.arith import rounding, winograd
from bittrue.arith.lanes import Array
from bittrue.graph import Convolution, Linear, Winograd
from bittrue.graph.taps import tile_patches, window_taps
from bittrue.reference.record import LayerTrace, centred, settle


def product(weights: Array, operands: Array) -> Array:
    """A matrix product. The graph proves each partial sum below 2^53, so float64 is exact."""
    columns, rows = operands.astype(np.float64), max(1, (1 << 21) // weights.shape[-1])
    parts = (weights[..., first : first + rows, :] for first in range(0, weights.shape[-2], rows))
    return np.concatenate([part.astype(np.float64) @ columns for part in parts], -2).astype(
        np.int64
    )


def convolution(layer: Convolution, codes: Array, residual: Array | None = None) -> LayerTrace:
    source = np.moveaxis(centred(layer.input, codes), layer.input.axis, 0).astype(np.float64)
    patches = np.stack(list(window_taps(source, layer.window)), axis=1)
    weights = layer.weights.reshape(layer.output.channels, -1)
    sums = product(weights, patches.reshape(weights.shape[1], -1)).reshape(-1, *patches.shape[2:])
    return _finish(layer, np.moveaxis(sums, 0, layer.output.axis), residual)


def winograd_convolution(
    layer: Winograd, codes: Array, residual: Array | None = None
) -> LayerTrace:
    tile, span = layer.tile, layer.tile.span
    height, width = layer.window.output_sizes(codes.shape[2:])
    patches = tile_patches(centred(layer.input, codes)[0].astype(np.int32), layer.window, tile)
    transformed: Array = np.array(winograd.transform(tile.input_matrix, patches))
    *_, down, across = transformed.shape
    transformed = transformed.reshape(tile.taps, -1, down * across)
    shrunk = winograd.shrink(transformed, layer.shrink[:, :, None]).clip(-128, 127)
    tap_sums = product(layer.weights, shrunk)
    gained = tap_sums * layer.gain[:, :, None]
    grid = gained.reshape(tile.side, tile.side, -1, down, across)
    tiles: Array = np.array(winograd.transform(tile.output_matrix, list(grid)))
    sums = tiles.transpose(2, 3, 0, 4, 1).reshape(1, -1, down * span, across * span)
    record = _finish(layer, sums[:, :, :height, :width], residual)
    stages = {"transformed": transformed, "shrunk": shrunk, "tap_sums": tap_sums, "gained": gained}
    record.stages = {name: v.reshape(1, tile.taps, -1, down, across) for name, v in stages.items()}
    return record


def _finish(layer: Linear, products: Array, residual: Array | None) -> LayerTrace:
    spread = layer.output.along_channels
    sums = products + spread(layer.bias)
    if residual is not None and layer.residual_gain is not None:
        sums += centred(layer.inputs[1], residual) * spread(layer.residual_gain)
    shift = spread(layer.rescale.shift).astype(np.int64)
    rounded = rounding.scale(sums, spread(layer.rescale.multiplier), shift)
    return settle(layer.output, rounded, layer.clamp, sums)
