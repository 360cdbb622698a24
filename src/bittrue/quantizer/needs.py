"""What each tensor's readers need of it, which is known before any sample is seen."""

from collections import defaultdict
from dataclasses import dataclass

from bittrue.importer import nodes
from bittrue.importer.nodes import FloatGraph, Node, Shape
from bittrue.quantizer.channels import carries_channels


@dataclass(frozen=True)
class Need:
    axis: int  # of the channels
    per_channel: bool  # whether its channels may have scales of their own
    terminal: bool  # no layer reads it as 8-bit codes, so it can be as wide as it comes

    @property
    def takes_sums(self) -> bool:
        return self.terminal and self.per_channel


def readers_of(graph: FloatGraph) -> defaultdict[str, list[Node]]:
    readers = defaultdict(list)
    for node in graph.nodes:
        for name in node.inputs:
            readers[name].append(node)
    return readers


def required_axis(node: Node, shape: Shape) -> int | None:
    """Where a node needs its input's channels, if anywhere."""
    if isinstance(node, nodes.Conv):
        return 1 if node.window.rank else len(shape) - 1
    if isinstance(node, nodes.MaxPool | nodes.AveragePool):
        return 1
    return node.axis if isinstance(node, nodes.Affine) else None


def find_needs(graph: FloatGraph) -> dict[str, Need]:
    readers, axes = readers_of(graph), _channel_axes(graph)
    needs: dict[str, Need] = {}
    order = [port.name for port in graph.inputs] + [n for node in graph.nodes for n in node.outputs]
    for name in reversed(order):
        asked = [_ask(node, name, graph, axes, needs[node.outputs[0]]) for node in readers[name]]
        needs[name] = Need(
            axes[name], all(a.per_channel for a in asked), all(a.terminal for a in asked)
        )
    return needs


def _ask(reader: Node, name: str, graph: FloatGraph, axes: dict[str, int], after: Need) -> Need:
    shape, axis = graph.shapes[name], axes[name]
    if isinstance(reader, nodes.Foreign):
        return Need(axis, True, True)
    if isinstance(reader, nodes.Reshape):
        carried = carries_channels(shape, axis, graph.shapes[reader.outputs[0]], after.axis)
        return Need(axis, carried and after.per_channel, after.terminal)
    if axis != after.axis:
        return Need(axis, False, False)
    if isinstance(reader, nodes.MaxPool):
        return Need(axis, after.per_channel, False)
    return Need(axis, True, isinstance(reader, nodes.Softmax))


def _channel_axes(graph: FloatGraph) -> dict[str, int]:
    """A layer's output has the layer's axis. Where no layer decides, the first reader does."""
    shapes = graph.shapes
    wanted: dict[str, int] = {}
    for node in reversed(graph.nodes):
        axis = required_axis(node, shapes[node.inputs[0]]) if node.inputs else None
        if axis is None and isinstance(node, nodes.Affine | nodes.Softmax):
            axis = wanted.get(node.outputs[0])
        wanted |= {} if axis is None else dict.fromkeys(node.inputs, axis)

    def choose(name: str, *preferred: int) -> int:
        fixed = [axis for axis, size in enumerate(shapes[name]) if size is not None]
        return next(a for a in (wanted.get(name), *preferred, 1, *fixed[::-1]) if a in fixed)

    axes = {port.name: choose(port.name) for port in graph.inputs}
    for node in graph.nodes:
        if isinstance(node, nodes.Foreign):
            axes |= {name: choose(name) for name in node.outputs}
            continue
        source, (name,) = node.inputs[0], node.outputs
        if isinstance(node, nodes.Reshape):
            before, after = shapes[source], shapes[name]
            carried = (
                a for a in range(len(after)) if carries_channels(before, axes[source], after, a)
            )
            axes[name] = choose(name, *carried)
        else:
            axis = required_axis(node, shapes[source])
            axes[name] = axes[source] if axis is None else axis
    return axes
