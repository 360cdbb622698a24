"""Where a layer's windows lie, and for what size its code is tuned."""

from dataclasses import replace

from bittrue.cpu.kernels.kernel import Map
from bittrue.cpu.plan import tiling
from bittrue.cpu.plan.context import Context
from bittrue.cpu.plan.layout import window_border
from bittrue.graph import Linear
from bittrue.graph.tensor import planar


def planned_sizes(layer: Linear) -> tuple[int, ...]:
    shape, axis = layer.output.shape, layer.output.axis
    return planar(tuple(size or tiling.FREE_SIDE for n, size in enumerate(shape) if n != axis))


def windows(context: Context, layer: Linear, stored: Map) -> Map:
    """The map from the first window's corner on."""
    border = window_border(layer, context.shapes[layer.input])
    return replace(stored, origin=stored.at(-border.top, -border.left))
