"""Unique names, for nodes that lack one and for what the importer adds."""

import onnx_ir as ir

from bittrue.importer.values import name_of


def claim(wanted: str, taken: set[str]) -> str:
    """Add to `taken` the wanted name, numbered if need be, and return it."""
    name, number = wanted, 0
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    taken.add(name)
    return name


def name_nodes(graph: ir.Graph) -> None:
    """Rename the nodes that have no name, or that of an earlier node."""
    taken, seen = {name_of(node) for node in graph}, {""}
    for node in graph:
        if name_of(node) in seen:
            node.name = claim(node.name or node.op_type, taken)
        seen.add(name_of(node))


def tensor_names(graph: ir.Graph) -> set[str]:
    return set(ir.convenience.create_value_mapping(graph))
