"""What each tensor's readers need of it, which is known before any sample is seen."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from bittrue.importer import nodes
from bittrue.importer.nodes import FloatGraph, Node
from bittrue.quantizer.channels import carries_channels, channel_axes
from bittrue.quantizer.options import Options

MOVES = nodes.Reshape | nodes.Transpose | nodes.Concat | nodes.Select | nodes.DepthToSpace
CARRIERS = MOVES | nodes.MaxPool | nodes.Interpolate  # their outputs keep their inputs' codes
SUMMING = nodes.Affine | nodes.AveragePool


class Width(IntEnum):
    """Only convolutions are faster on 8 bits, so what none of them will read stays wider."""

    NARROW = 8
    WIDE = 16
    SUMS = 32


@dataclass(frozen=True)
class Need:
    axis: int  # of the channels
    per_channel: bool  # whether its channels may have scales of their own
    width: Width


def readers_of(graph: FloatGraph) -> defaultdict[str, list[Node]]:
    readers = defaultdict(list)
    for node in graph.nodes:
        for name in node.inputs:
            readers[name].append(node)
    return readers


def with_copies(graph: FloatGraph, names: Iterable[str]) -> frozenset[str]:
    """These tensors, and those that their codes move on to."""
    found = set(names)
    for node in graph.nodes:
        if isinstance(node, CARRIERS) and found.intersection(node.inputs):
            found.update(node.outputs)
    return frozenset(found)


def _kept_wide(graph: FloatGraph, options: Options) -> frozenset[str]:
    """A node that only moves codes has 16 bits if their maker has."""
    kept = {name for node in graph.nodes if options.keeps(node, "int16") for name in node.outputs}
    for node in reversed(graph.nodes):
        if isinstance(node, CARRIERS) and node.outputs[0] in kept:
            kept.update(node.inputs)
    return with_copies(graph, kept)


def find_needs(graph: FloatGraph, options: Options) -> dict[str, Need]:
    readers, axes, kept = readers_of(graph), channel_axes(graph), _kept_wide(graph, options)
    needs: dict[str, Need] = {}
    order = [port.name for port in graph.inputs] + [n for node in graph.nodes for n in node.outputs]
    for name in reversed(order):
        asked = [
            _ask(node, name, graph, axes[name], needs[node.outputs[0]]) for node in readers[name]
        ]
        per_channel = all(need.per_channel for need in asked)
        width = min((need.width for need in asked), default=Width.SUMS)
        if options.accumulator_bits and any(isinstance(r, SUMMING) for r in readers[name]):
            width = Width.NARROW
        if (width is Width.NARROW and name in kept) or (width is Width.SUMS and not per_channel):
            width = Width.WIDE
        needs[name] = Need(axes[name], per_channel, Width.NARROW if name in graph.given else width)
    return needs


def _ask(reader: Node, name: str, graph: FloatGraph, axis: int, after: Need) -> Need:
    before, shape = graph.shapes[name], graph.shapes[reader.outputs[0]]
    if isinstance(reader, nodes.Foreign):
        return Need(axis, True, Width.SUMS)
    if isinstance(reader, nodes.Reshape):
        carried = carries_channels(before, axis, shape, after.axis)
    elif isinstance(reader, nodes.Transpose):
        carried = reader.order[after.axis] == axis
    else:
        carried = axis == after.axis and not isinstance(reader, nodes.DepthToSpace)
    if isinstance(reader, nodes.Concat):  # it rescales its parts itself, if they must agree
        return Need(axis, carried, after.width)
    if isinstance(reader, MOVES):
        return Need(axis, carried and after.per_channel, after.width)
    if isinstance(reader, nodes.MaxPool | nodes.Interpolate):
        return Need(axis, carried and after.per_channel, min(after.width, Width.WIDE))
    return Need(axis, carried, _operand_width(reader, before != shape, after.width))


def _operand_width(reader: Node, is_smaller: bool, after: Width) -> Width:
    if isinstance(reader, nodes.Conv):
        return Width.NARROW
    if isinstance(reader, nodes.Softmax):
        return Width.SUMS
    if isinstance(reader, nodes.Function) or (isinstance(reader, nodes.Multiply) and is_smaller):
        return Width.WIDE
    return min(after, Width.WIDE)
