"""Each operator's launches at one shape."""

from collections.abc import Callable
from typing import Any

from bittrue import graph as g
from bittrue.gpu.plan import convolution, elementwise, movement, sliding
from bittrue.gpu.plan.context import Context, Launcher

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
