"""Which layers read so many zeros that a back end should skip them, and in what order."""

import math

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.graph import Quantization
from bittrue.graph.linear import THIN_GROUP
from bittrue.importer.nodes import Conv, FloatGraph
from bittrue.quantizer.options import Options
from bittrue.quantizer.statistics import WindowStatistics

STEP = 4  # codes, which are skipped only if all are zero
LEAST_TERMS, LEAST_OUTPUTS, LEAST_PIXELS = 128, 96, 16
STAGING_PRODUCTS = 20  # what it costs to bring a code into the order
# A channel that is often zero suits any mate, so this share of its own rate is not counted.
OWN_RATE = 0.3


def thin_order(
    graph: FloatGraph,
    layer: Conv,
    source: Quantization,
    seen: WindowStatistics | None,
    options: Options,
) -> Array | None:
    """None unless the target gains by it. Weights that fit quads do so only in their own order."""
    if not (seen and seen.pixels and options.target_thin_share and _may_thin(graph, layer, source)):
        return None
    inputs = layer.weights.shape[1]
    order = np.arange(inputs, dtype=np.int32)
    if not options.target_sums_quads:
        zeros = np.unpackbits(np.concatenate(seen.zeros), 1, inputs)
        for first in range(0, inputs, THIN_GROUP):
            group = slice(first, first + THIN_GROUP)
            order[group] = first + _clustered(zeros[:, group])
    codes = np.rint(np.concatenate(seen.pixels) / source.scale)[:, order]
    needed = np.logical_or.reduceat(codes, np.arange(0, inputs, STEP), 1).mean()
    staging = STAGING_PRODUCTS * inputs / layer.weights.size
    return order if needed + staging <= options.target_thin_share else None


def _may_thin(graph: FloatGraph, layer: Conv, source: Quantization) -> bool:
    (outputs, inputs, *_), window = layer.weights.shape, layer.window.planar()
    return (
        graph.has_fixed_sizes
        and (layer.groups, window.spacing, source.dtype) == (1, None, "uint8")
        and window.dilations == (1, 1)  # a band would be staged with all that lies between taps
        and not source.zero_point.any()
        and inputs * window.kernel[1] >= LEAST_TERMS
        and outputs >= LEAST_OUTPUTS
        and math.prod(size or 0 for size in graph.shapes[layer.outputs[0]])
        >= LEAST_PIXELS * outputs
    )


def _clustered(zeros: Array) -> Array:
    """Channels in steps, each grown from the one that is zero most often of those left."""
    flags = zeros.astype(np.float32)
    together = np.log(flags.T @ flags + 1)
    rates, order = together.diagonal().copy(), list[int]()
    suits = together - OWN_RATE * rates
    while len(order) < len(rates):
        mates = order[len(order) - len(order) % STEP :]
        order.append(int((suits[mates].sum(0) if mates else rates).argmax()))
        suits[:, order[-1]] = rates[order[-1]] = -np.inf
    return np.array(order)
