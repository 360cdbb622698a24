"""Which axis holds each tensor's channels, and how they pass through a change of shape."""

import math

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.importer import nodes
from bittrue.importer.nodes import FloatGraph, Node, Shape


def carries_channels(before: Shape, old_axis: int, after: Shape, new_axis: int) -> bool:
    """Whether, after a reshape, each position along the new axis holds one old channel."""
    return source_channels(before, old_axis, after, new_axis) is not None


def source_channels(before: Shape, old_axis: int, after: Shape, new_axis: int) -> Array | None:
    """The old channel of each new one. Free sizes must all lie on one side of the channels."""
    old_channels, new_channels = before[old_axis], after[new_axis]
    if old_channels is None or new_channels is None:
        return None
    if old_channels == 1:
        return np.zeros(new_channels, np.int64)
    # The new lines that one old line becomes, by the lines' count or else by their length.
    split = _quotient(after[: new_axis + 1], before[: old_axis + 1]) or _quotient(
        before[old_axis + 1 :], after[new_axis + 1 :]
    )
    if not split or new_channels % (split * old_channels):
        return None
    return np.arange(new_channels) // split % old_channels


def _quotient(whole: Shape, part: Shape) -> int:
    """How many times one count of values holds the other; 0 if that is free or not whole."""
    dividend, divisor = (math.prod(size or 0 for size in shape) for shape in (whole, part))
    return dividend // divisor if divisor and not dividend % divisor else 0


def required_axis(node: Node, rank: int) -> int | None:
    """Where a node needs its input's channels, if anywhere."""
    if isinstance(node, nodes.Conv):
        return 1 if node.window.rank else rank - 1
    if isinstance(node, nodes.MaxPool | nodes.AveragePool | nodes.Interpolate | nodes.DepthToSpace):
        return 1
    return node.axis if isinstance(node, nodes.Affine | nodes.Function) else None


def channel_axes(graph: FloatGraph) -> dict[str, int]:
    """A layer's output has the layer's axis. Where no layer decides, the first reader does."""
    shapes, (fixed, wanted) = graph.shapes, _wishes(graph)

    def choose(name: str, *preferred: int | None) -> int:
        static = [axis for axis, size in enumerate(shapes[name]) if size is not None]
        return next((a for a in (*preferred, 1, *static[::-1]) if a is not None and a in static), 0)

    axes = {port.name: choose(port.name, wanted.get(port.name)) for port in graph.inputs}
    for node in graph.nodes:
        name = node.outputs[0]
        if isinstance(node, nodes.Foreign | nodes.Constant):
            axes |= {output: choose(output, wanted.get(output)) for output in node.outputs}
            continue
        source = next((n for n in node.inputs if shapes[n] == shapes[name]), node.inputs[0])
        if isinstance(node, nodes.Reshape):
            before, after = shapes[source], shapes[name]
            carried = (
                a for a in range(len(after)) if carries_channels(before, axes[source], after, a)
            )
            innermost = _axis_before(after, before[axes[source] + 1 :])
            axes[name] = choose(name, wanted.get(name), *carried, innermost)
        elif isinstance(node, nodes.Transpose):
            axes[name] = node.order.index(axes[source])
        else:
            axes[name] = choose(name, fixed.get(name), axes[source])
    return axes


def _axis_before(shape: Shape, pixels: Shape) -> int | None:
    """Where a reshape only splits a map's channels, this part of them stays in runs."""
    axis = len(shape) - len(pixels) - 1
    keeps_pixels = axis >= 0 and shape[axis + 1 :] == pixels and set(pixels) - {1}
    return axis if keeps_pixels else None


def _wishes(graph: FloatGraph) -> tuple[dict[str, int], dict[str, int]]:
    """The axes that nodes must give their outputs, and those that readers would like."""
    fixed: dict[str, int] = {}
    wanted: dict[str, int] = {}
    results = {port.name for port in graph.outputs}  # and what is only moved on its way to them
    for node in reversed(graph.nodes):
        name = node.outputs[0]
        axis = required_axis(node, len(graph.shapes[name]))
        if axis is None and name in graph.given:
            axis = graph.given[name].axis
        if isinstance(node, nodes.Concat) and name in results:
            axis = node.axis  # its parts may be of any size, as boxes and scores are
        if axis is not None:
            fixed[name] = axis
        elif isinstance(node, nodes.Reshape | nodes.Transpose) and name in results:
            results.update(node.inputs)
        if axis is None and name in wanted and not isinstance(node, nodes.Reshape | nodes.Foreign):
            axis = node.order[wanted[name]] if isinstance(node, nodes.Transpose) else wanted[name]
        if axis is not None:
            wanted |= dict.fromkeys(node.inputs, axis)
    return fixed, wanted
