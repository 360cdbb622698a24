"""Which layers give up a bit of their weights, for a target that takes products in pairs."""

import math

import numpy as np

from bittrue.arith import pairs
from bittrue.graph import Quantization
from bittrue.importer.nodes import Conv, FloatGraph, Function, Node
from bittrue.quantizer.statistics import WindowStatistics

MOST_STRAYS = 0.01  # of the codes. Each one outside its window costs several products


def gains_from_pairs(
    graph: FloatGraph, layer: Conv, source: Quantization, seen: WindowStatistics | None
) -> bool:
    (outputs, inputs, *_), window = layer.weights.shape, layer.window.planar()
    is_plain = layer.groups == 1 and window.spacing is None and layer.weight_scale is None
    if not (
        is_plain and graph.has_fixed_sizes and source.dtype == "uint8" and seen and seen.pixels
    ):
        return False
    terms = inputs * (window.kernel[1] if window.dilations[1] == 1 else 1)
    pixels = math.prod(size or 0 for size in graph.shapes[layer.outputs[0]]) // outputs
    if not pairs.is_worth_pairing(terms, outputs, pixels) or _feeds_depthwise(graph, layer):
        return False
    codes = np.rint(np.concatenate(seen.pixels) / source.scale) + source.zero_point
    places = codes - pairs.window_start(source.zero_point)
    return bool(np.mean((places < 0) | (places > pairs.WINDOW)) < MOST_STRAYS)


def _feeds_depthwise(graph: FloatGraph, node: Node) -> bool:
    """Such a layer shares a step with its reader, and takes no pairs there."""
    readers = [each for each in graph.nodes if node.outputs[0] in each.inputs]
    match readers:
        case [Function() as activation]:
            return _feeds_depthwise(graph, activation)
        case [Conv() as reader]:
            return reader.groups == len(reader.weights) == graph.shapes[node.outputs[0]][1]
    return False
