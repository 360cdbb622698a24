"""Every operator but the convolutions, on one sample."""

from functools import reduce

import numpy as np

from bittrue import graph
from bittrue.arith import codes as conversions
from bittrue.arith import rounding
from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph.taps import window_taps
from bittrue.reference.record import LayerTrace, centred, settle


def quantize(layer: graph.Quantize, reals: Array) -> LayerTrace:
    require(np.isfinite(reals).all(), f"{layer.input.name!r} holds NaN or infinity")
    spread = layer.output.along_channels
    steps = conversions.in_steps(
        reals, spread(layer.output.quantization.scale), spread(layer.offset)
    )
    return settle(layer.output, steps, None, None)


def dequantize(layer: graph.Dequantize, codes: Array) -> LayerTrace:
    scale = layer.input.along_channels(layer.input.quantization.scale)
    return LayerTrace(conversions.dequantize(centred(layer.input, codes), scale))


def add(layer: graph.Add, *operands: Array) -> LayerTrace:
    spread = layer.output.along_channels
    sums = spread(layer.bias)
    for tensor, codes, multiplier in zip(layer.inputs, operands, layer.multipliers, strict=True):
        sums = sums + centred(tensor, codes) * spread(multiplier)
    rounded = rounding.shift_half_even(sums, spread(layer.shift).astype(np.int64))
    return settle(layer.output, rounded, layer.clamp, sums)


def max_pool(layer: graph.MaxPool, codes: Array) -> LayerTrace:
    if layer.window is None:
        return LayerTrace(codes.max(tuple(range(2, codes.ndim)), keepdims=True))
    return LayerTrace(reduce(np.maximum, window_taps(codes, layer.window)))


def average_pool(layer: graph.AveragePool, codes: Array) -> LayerTrace:
    values, spread = centred(layer.input, codes), layer.output.along_channels
    if layer.window is None:
        sums = values.sum(tuple(range(2, codes.ndim)), keepdims=True)
        counts = np.array([layer.count(codes.shape)])
    else:
        sums = reduce(np.add, window_taps(values, layer.window))
        counted = window_taps(np.ones(codes.shape[2:], np.int64), layer.window, layer.count_padding)
        counts = reduce(np.add, counted).clip(1)
    stored = spread(layer.rescale.multiplier), spread(layer.rescale.shift)
    rounded = rounding.scale(sums, *rounding.mean_multiplier(*stored, counts))
    return settle(layer.output, rounded, layer.clamp, sums)


def reshape(layer: graph.Reshape, codes: Array) -> LayerTrace:
    return LayerTrace(codes.reshape(layer.bind(codes.shape)))


def softmax(layer: graph.Softmax, codes: Array) -> LayerTrace:
    spread = layer.input.along_channels
    shift = spread(layer.rescale.shift).astype(np.int64)
    logits = rounding.scale(centred(layer.input, codes), spread(layer.rescale.multiplier), shift)
    stages = {"logits": logits} | layer.circuit.trace(logits, layer.axis)
    output = stages.pop("probability").astype(np.int32).view(layer.output.dtype)
    return LayerTrace(output, stages=stages)
