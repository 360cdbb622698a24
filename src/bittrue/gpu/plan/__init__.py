"""Each operator's launches at one shape."""

import math
from collections.abc import Callable
from typing import Any

from bittrue import graph as g
from bittrue.gpu.plan import convolution, elementwise, movement, sliding
from bittrue.gpu.plan.context import MOST_VALUES, WORD_CHANNELS, Context, Launcher

PLANNERS: dict[type[g.Operator], Callable[[Context, Any], None]] = {
    g.Add: elementwise.add,
    g.AveragePool: sliding.average_pool,
    g.Concat: movement.move,
    g.Constant: movement.move,
    g.Convolution: convolution.convolution,
    g.DepthToSpace: movement.move,
    g.Dequantize: movement.dequantize,
    g.Gate: elementwise.activation,
    g.Interpolate: elementwise.interpolate,
    g.MaxPool: sliding.max_pool,
    g.Multiply: elementwise.multiply,
    g.Quantize: movement.quantize,
    g.Reshape: movement.move,
    g.Select: movement.move,
    g.Softmax: elementwise.softmax,
    g.Table: elementwise.activation,
    g.Transpose: movement.move,
    g.Winograd: convolution.winograd,
}


def most_samples(graph: g.Graph, shapes: dict[g.Tensor, g.Shape]) -> int:
    """That one set of launches can take. Spare channels and Winograd's stages need more room."""
    values = [math.prod(shape) for shape in shapes.values()]
    images = (layer.output for layer in graph.operators if isinstance(layer, g.Quantize))
    values += [WORD_CHANNELS * math.prod(shapes[image]) for image in images]
    for layer in graph.operators:
        if isinstance(layer, g.Winograd):
            tiles = math.prod(math.ceil(n / layer.tile.span) for n in shapes[layer.output][2:])
            values.append(
                tiles * layer.tile.taps * max(layer.input.channels, layer.output.channels)
            )
    return max(MOST_VALUES // max(values), 1)


def launch_all(context: Context, launcher: Launcher) -> None:
    """Launch a whole batch's kernels, and free each map after its last reader."""
    graph, context.launcher = context.graph, launcher
    try:
        movement.fetch_addresses(context)
        for tensor in graph.inputs:
            if tensor.codes is not None:
                movement.copy_in(context, tensor)
        for layer in graph.operators:
            _launch_layer(context, layer)
    finally:
        context.maps.clear()


def _launch_layer(context: Context, layer: g.Operator) -> None:
    if layer.output not in context.maps:  # else it ran in an earlier layer's epilogue
        PLANNERS[type(layer)](context, layer)
    if layer.output in context.graph.outputs and layer.output.codes is not None:
        movement.copy_out(context, layer.output, layer.output, context.maps[layer.output])
    for tensor in layer.inputs:
        if context.graph.readers[tensor][-1] is layer:
            context.maps.pop(tensor, None)
