"""Direct and Winograd convolution."""

import numpy as np

from bittrue.arith import winograd
from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph import Convolution, Linear, Winograd
from bittrue.graph.graph import MOST_LIVE_VALUES
from bittrue.graph.taps import tile_patches, window_taps
from bittrue.reference.arithmetic import Arithmetic
from bittrue.reference.record import LayerTrace, centred, rescaled
from bittrue.reference.summation import Summation


def convolution(
    layer: Convolution, arithmetic: Arithmetic, codes: Array, residual: Array | None = None
) -> LayerTrace:
    axis, summation = layer.output.axis, Summation(arithmetic)
    source = np.moveaxis(centred(layer.input, codes), axis, 0).astype(np.int32)
    taps = list(window_taps(source, layer.window))
    require(
        len(taps) * taps[0].size <= MOST_LIVE_VALUES,
        f"layer {layer.name!r}: its windows hold over 2^32 values, too many for the reference",
    )
    patches = np.stack(taps, axis=1)
    groups, outputs = layer.groups, layer.output.channels // layer.groups
    weights = layer.weights.reshape(groups, outputs, -1)
    last = _residual_term(layer, residual)
    if last is not None:
        last = np.moveaxis(last, axis, 0).reshape(groups, outputs, -1)
    operands = patches.reshape(groups, weights.shape[2], -1)
    sums = summation.dot(layer.bias.reshape(groups, outputs, 1), weights, operands, last)
    sums = np.moveaxis(sums.reshape(-1, *patches.shape[2:]), 0, axis)
    return _finish(layer, arithmetic, sums, summation)


def winograd_convolution(
    layer: Winograd, arithmetic: Arithmetic, codes: Array, residual: Array | None = None
) -> LayerTrace:
    tile, span, summation = layer.tile, layer.tile.span, Summation(arithmetic)
    height, width = layer.window.output_sizes(codes.shape[2:])
    patches = tile_patches(centred(layer.input, codes)[0].astype(np.int32), layer.window, tile)
    transformed: Array = np.array(winograd.transform(tile.input_matrix, patches))
    *_, down, across = transformed.shape
    transformed = transformed.reshape(tile.taps, -1, down * across)
    shrunk = winograd.shrink(transformed, layer.shrink[:, :, None]).clip(-128, 127)
    sets, inputs = tile.taps * layer.groups, layer.weights.shape[2]
    operands = layer.weights.reshape(sets, -1, inputs), shrunk.reshape(sets, inputs, -1)
    tap_sums = summation.dot(np.zeros(1, np.int64), *operands).reshape(tile.taps, -1, down * across)
    gained = tap_sums * layer.gain[:, :, None]
    grid = gained.reshape(tile.side, tile.side, -1, down, across)
    tiles: Array = np.array(winograd.transform(tile.output_matrix, list(grid)))
    products = tiles.transpose(2, 3, 0, 4, 1).reshape(1, -1, down * span, across * span)
    sums = summation.add(
        layer.output.along_channels(layer.bias),
        products[:, :, :height, :width],
        _residual_term(layer, residual),
    )
    record = _finish(layer, arithmetic, sums, summation)
    stages = {"transformed": transformed, "shrunk": shrunk, "tap_sums": tap_sums, "gained": gained}
    record.stages = {name: v.reshape(1, tile.taps, -1, down, across) for name, v in stages.items()}
    return record


def _residual_term(layer: Linear, residual: Array | None) -> Array | None:
    if residual is None or layer.residual_gain is None:
        return None
    return centred(layer.inputs[1], residual) * layer.output.along_channels(layer.residual_gain)


def _finish(layer: Linear, arithmetic: Arithmetic, sums: Array, summation: Summation) -> LayerTrace:
    record = rescaled(layer, arithmetic, sums)
    record.accumulations, record.overflows = summation.accumulations, summation.overflows
    return record
