"""Ranges without samples, for the few tensors to which a quantized model gives no scale."""

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.importer import nodes
from bittrue.importer.nodes import FloatGraph, Node
from bittrue.quantizer.needs import MOVES, readers_of
from bittrue.quantizer.statistics import is_endless

Bound = tuple[float, float]


def find_bounds(graph: FloatGraph) -> dict[str, Bound]:
    """What no value can or need exceed, wherever that follows from the given scales."""
    bounds: dict[str, Bound] = {}
    for name, given in graph.given.items():
        ends = [(code - given.zero_point) * given.scale for code in (0, 2**given.bits - 1)]
        bounds[name] = float(ends[0].min()), float(ends[1].max())
    for node in graph.nodes:
        known = isinstance(node, nodes.Softmax) or all(name in bounds for name in node.inputs)
        if known and node.outputs[0] not in bounds and not isinstance(node, nodes.Foreign):
            low, high = _bound(node, [bounds.get(name, (0, 0)) for name in node.inputs])
            if isinstance(node, nodes.Clamped):
                low, high = np.clip([low, high], node.low, node.high)
            bounds[node.outputs[0]] = min(low, 0), max(high, 0)
    readers = readers_of(graph)
    for node in reversed(graph.nodes):
        after = bounds.get(node.outputs[0])
        for name in node.inputs:
            if after and len(readers[name]) == 1 and (before := _useful_inputs(node, after)):
                bounds.setdefault(name, before)
    return bounds


def _useful_inputs(node: Node, after: Bound) -> Bound | None:
    """Beyond these, the output saturates anyway: as where an input is transposed or normalized."""
    if isinstance(node, MOVES | nodes.MaxPool):
        return after
    if isinstance(node, nodes.Affine) and len(node.inputs) == 1 and node.factors[0].all():
        ends = (np.array(after)[:, None] - node.offset) / node.factors[0]
        return float(ends.min(initial=0)), float(ends.max(initial=0))
    return None


def _bound(node: Node, inputs: list[Bound]) -> Bound:
    largest = [max(map(abs, bound)) for bound in inputs]
    values: Array
    if isinstance(node, nodes.Conv):
        sums = np.abs(node.weights).reshape(len(node.weights), -1).sum(1)
        values = np.outer([-1, 1], sums * largest[0]) + node.bias
    elif isinstance(node, nodes.Affine):
        spread = sum(
            np.abs(factor) * size for factor, size in zip(node.factors, largest, strict=True)
        )
        values = np.outer([-1, 1], spread) + node.offset
    elif isinstance(node, nodes.Multiply):
        values = np.outer(inputs[0], inputs[1])
    elif isinstance(node, nodes.Function):
        values = node.evaluate(np.linspace(*inputs[0], 4096)[None])
    elif isinstance(node, nodes.Constant):
        values = node.values
    elif isinstance(node, nodes.Select) and not is_endless(node.fill):
        values = np.array([*inputs[0], node.fill])
    else:
        values = np.array((0, 1) if isinstance(node, nodes.Softmax) else inputs)
    return float(values.min()), float(values.max())
