"""Nodes that have an integer form, but are better left with their float neighbours."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import onnx_ir as ir

from bittrue.importer.chains import regions
from bittrue.importer.formulas import FORMULAS
from bittrue.importer.nodes import Conv, Node
from bittrue.importer.values import activations, name_of, operator_of, positions

DIVISIONS = {"Div", "Reciprocal", "Sqrt"}


def normalizations(graph: ir.Graph, foreign: Collection[ir.Node]) -> set[ir.Node]:
    """The statistics that a float division needs: a variance spans too much for 8 bits."""
    places = positions(graph)
    found = set()
    for last in (node for node in foreign if operator_of(node) in DIVISIONS):
        for members in regions(last, lambda n: _reduces(n) or operator_of(n) in FORMULAS, places):
            if _reduces(members[0]) or _squares(members[0]):
                found |= set(members)
    return found


def _reduces(node: ir.Node) -> bool:
    return operator_of(node).startswith("Reduce")


def _squares(node: ir.Node) -> bool:
    operator = operator_of(node)
    return operator == "Pow" or (operator == "Mul" and node.inputs[0] is node.inputs[1])


def stranded(
    lowered: Mapping[ir.Node, Sequence[Node]], foreign: Collection[ir.Node]
) -> set[ir.Node]:
    """Connected nodes between float ones, with no layer among them to repay two conversions."""
    written = {name_of(value) for node in foreign for value in node.outputs}
    read = {name_of(value) for node in foreign for value in activations(node)}
    found = set()
    for island in _islands(lowered):
        nodes = [node for origin in island for node in lowered[origin]]
        entered = any(written.intersection(node.inputs) for node in nodes)
        left = any(read.intersection(node.outputs) for node in nodes)
        if entered and left and not any(isinstance(node, Conv) for node in nodes):
            found |= island
    return found


def _islands(lowered: Mapping[ir.Node, Sequence[Node]]) -> list[set[ir.Node]]:
    writers = {name: key for key in lowered for node in lowered[key] for name in node.outputs}
    neighbours = defaultdict(set)
    for reader, nodes in lowered.items():
        for writer in (writers[name] for node in nodes for name in node.inputs if name in writers):
            neighbours[reader].add(writer)
            neighbours[writer].add(reader)
    islands, unseen = [], set(lowered)
    while unseen:
        island, edge = set[ir.Node](), {unseen.pop()}
        while edge:
            island |= edge
            edge = {other for node in edge for other in neighbours[node]} - island
        islands.append(island)
        unseen -= island
    return islands
