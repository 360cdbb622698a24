"""Conversions, elementwise operators, pools and softmax, on one sample."""

from functools import reduce

import numpy as np

from bittrue import graph
from bittrue.arith import codes as conversions
from bittrue.arith import pieces, rounding
from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph.taps import window_taps
from bittrue.reference.arithmetic import Arithmetic
from bittrue.reference.record import LayerTrace, centred, rescaled, settle


def quantize(layer: graph.Quantize, arithmetic: Arithmetic, reals: Array) -> LayerTrace:
    require(np.isfinite(reals).all(), f"{layer.input.name!r} holds NaN or infinity")
    spread = layer.output.along_channels
    steps = conversions.in_steps(
        reals, spread(layer.output.quantization.scale), spread(layer.offset)
    )
    return settle(layer.output, steps, None, None)


def dequantize(layer: graph.Dequantize, arithmetic: Arithmetic, codes: Array) -> LayerTrace:
    scale = layer.input.along_channels(layer.input.quantization.scale)
    return LayerTrace(conversions.dequantize(centred(layer.input, codes), scale))


def add(layer: graph.Add, arithmetic: Arithmetic, *operands: Array) -> LayerTrace:
    spread = layer.output.along_channels
    sums = spread(layer.bias)
    for tensor, codes, multiplier in zip(layer.inputs, operands, layer.multipliers, strict=True):
        sums = sums + centred(tensor, codes) * spread(multiplier)
    return rescaled(layer, arithmetic, sums)


def multiply(layer: graph.Multiply, arithmetic: Arithmetic, a: Array, b: Array) -> LayerTrace:
    return rescaled(layer, arithmetic, centred(layer.inputs[0], a) * centred(layer.inputs[1], b))


def table(layer: graph.Table, arithmetic: Arithmetic, codes: Array) -> LayerTrace:
    argument = codes.astype(np.int64).clip(-pieces.LARGEST_ARGUMENT, pieces.LARGEST_ARGUMENT)
    rows = layer.input.along_channels(np.arange(len(layer.slopes)))
    entry = rows, pieces.piece_of(argument, layer.width_bits, layer.first)
    coefficients = layer.bases[entry], layer.slopes[entry], layer.bends[entry]
    return rescaled(layer, arithmetic, pieces.parabola(argument, *coefficients, layer.bend_shift))


def gate(layer: graph.Gate, arithmetic: Arithmetic, codes: Array) -> LayerTrace:
    x, shrink = codes.astype(np.int64).clip(*pieces.WORD), layer.input.along_channels(layer.shrink)
    place = pieces.gate_place(x, shrink, layer.width_bits, layer.first)
    return rescaled(layer, arithmetic, x * layer.factors[place])


def max_pool(layer: graph.MaxPool, arithmetic: Arithmetic, codes: Array) -> LayerTrace:
    if layer.window is None:
        return LayerTrace(codes.max(tuple(range(2, codes.ndim)), keepdims=True))
    return LayerTrace(reduce(np.maximum, window_taps(codes, layer.window)))


def average_pool(layer: graph.AveragePool, arithmetic: Arithmetic, codes: Array) -> LayerTrace:
    values, spread = centred(layer.input, codes), layer.output.along_channels
    if layer.window is None:
        sums = values.sum(tuple(range(2, codes.ndim)), keepdims=True)
    else:
        sums = reduce(np.add, window_taps(values, layer.window))
    stored = spread(layer.rescale.multiplier), spread(layer.rescale.shift)
    rounded = arithmetic.scale(sums, *rounding.mean_multiplier(*stored, layer.counts(codes.shape)))
    return settle(layer.output, rounded, layer.clamp, sums)


def softmax(layer: graph.Softmax, arithmetic: Arithmetic, codes: Array) -> LayerTrace:
    spread = layer.input.along_channels
    stored = spread(layer.rescale.multiplier), spread(layer.rescale.shift)
    logits = arithmetic.scale(centred(layer.input, codes), *stored)
    stages = {"logits": logits} | layer.circuit.trace(logits, layer.axis)
    output = stages.pop("probability").astype(np.int32).view(layer.output.dtype)
    return LayerTrace(output, stages=stages)
