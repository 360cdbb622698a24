"""The operators that move codes, on one sample."""

import numpy as np

from bittrue import graph
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import BLEND_BITS, blend
from bittrue.graph.indexing import FILL
from bittrue.reference.arithmetic import Arithmetic
from bittrue.reference.record import LayerTrace


def reshape(layer: graph.Reshape, arithmetic: Arithmetic, codes: Array) -> LayerTrace:
    return LayerTrace(codes.reshape(layer.bind(codes.shape)))


def transpose(layer: graph.Transpose, arithmetic: Arithmetic, codes: Array) -> LayerTrace:
    return LayerTrace(codes.transpose(layer.order))


def concat(layer: graph.Concat, arithmetic: Arithmetic, *parts: Array) -> LayerTrace:
    return LayerTrace(np.concatenate(parts, layer.axis))


def constant(layer: graph.Constant, arithmetic: Arithmetic) -> LayerTrace:
    return LayerTrace(layer.codes)


def depth_to_space(layer: graph.DepthToSpace, arithmetic: Arithmetic, codes: Array) -> LayerTrace:
    blocks = codes.reshape(len(codes), layer.block, layer.block, -1, *codes.shape[2:])
    return LayerTrace(blocks.transpose(0, 3, 4, 1, 5, 2).reshape(layer.bind(codes.shape)))


def select(layer: graph.Select, arithmetic: Arithmetic, *inputs: Array) -> LayerTrace:
    grid = np.ix_(*layer.positions(*(array.shape for array in inputs)))
    codes, fill = inputs[0][grid], layer.output.along_channels(layer.fill).astype(inputs[0].dtype)
    for positions in grid:
        codes = np.where(positions == FILL, fill, codes)
    return LayerTrace(codes)


def interpolate(layer: graph.Interpolate, arithmetic: Arithmetic, *inputs: Array) -> LayerTrace:
    sums, axes = inputs[0].astype(np.int64), layer.neighbours(*(array.shape for array in inputs))
    growth = {axis: len(near) / sums.shape[axis] for axis, (near, _, _) in enumerate(axes, 2)}
    for axis in sorted(growth, key=growth.__getitem__):  # so no map outgrows both input and output
        near, far, weight = axes[axis - 2]
        weight = weight.reshape(-1, *[1] * (sums.ndim - 1 - axis))
        sums = blend(sums.take(near, axis), sums.take(far, axis), weight)
    rounded = arithmetic.scale(sums, np.array(1), np.array(BLEND_BITS * len(axes)))
    return LayerTrace(rounded.astype(layer.output.dtype), sums=sums)
