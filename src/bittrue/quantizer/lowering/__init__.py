"""The integer form of each node of the float graph."""

from collections.abc import Callable, Mapping
from typing import Any

from bittrue.graph import Graph
from bittrue.importer import nodes
from bittrue.quantizer.builder import Builder, Recipe
from bittrue.quantizer.lowering import computing, convolution, moving

LOWERINGS: dict[type[nodes.Node], Callable[[Builder, Any], None]] = {
    nodes.Affine: computing.affine,
    nodes.AveragePool: computing.average_pool,
    nodes.Concat: moving.concat,
    nodes.Conv: convolution.convolution,
    nodes.DepthToSpace: moving.depth_to_space,
    nodes.Foreign: computing.foreign,
    nodes.Function: computing.function,
    nodes.Interpolate: moving.interpolate,
    nodes.MaxPool: moving.max_pool,
    nodes.Multiply: computing.multiply,
    nodes.Reshape: moving.reshape,
    nodes.Select: moving.select,
    nodes.Softmax: computing.softmax,
    nodes.Transpose: moving.transpose,
}


def build(
    recipe: Recipe, algorithms: Mapping[nodes.Conv, str], wide: frozenset[str] = frozenset()
) -> Graph:
    """The graph with these Winograd tiles, and these further tensors in 16 bits.

    A first pass starts the rounding of each new layer's weights, and the next finds them done.
    """
    while (b := _lowered(Builder(recipe, algorithms, wide))).pending:
        for job in b.pending:
            recipe.crew.wait(job)
    source = recipe.source
    inputs = tuple(b.float_tensor(port.name) for port in source.inputs)
    outputs = tuple(b.floats(port.name) for port in source.outputs)
    return Graph(inputs, outputs, tuple(b.operators))


def _lowered(b: Builder) -> Builder:
    waiting = {convolution.residual_layer(b, node) for node in b.source.nodes}
    for node in b.source.nodes:
        if node not in waiting and not isinstance(node, nodes.Constant):
            LOWERINGS[type(node)](b, node)
    return b
