"""Gathering the nodes that stay in float into segments."""

from collections.abc import Collection, Mapping, Sequence

import onnx_ir as ir

from bittrue.errors import require
from bittrue.importer.nodes import Foreign, Interpolate, Node, Select
from bittrue.importer.submodel import boundary, submodel
from bittrue.importer.values import ancestry, is_auxiliary, label, name_of, positions, shape_of


def needs(node: Node) -> tuple[str, ...]:
    """The tensors that must exist before a node runs."""
    like = node.like if isinstance(node, Select | Interpolate) else None
    return (*node.inputs, like) if like else node.inputs


def gather_segments(
    model: ir.Model, steps: Sequence[Node | ir.Node], reasons: Mapping[ir.Node, str]
) -> list[Node]:
    """Order the steps so that the ONNX nodes among them form few segments.

    While a segment is open, a lowered node goes before it unless it needs the segment's results.
    The segment closes at the first ONNX node that needs one of those waiting nodes.
    """
    needed = {name for step in steps if isinstance(step, Node) for name in needs(step)}
    places = positions(model.graph)
    ordered: list[Node] = []
    members: list[ir.Node] = []
    waiting: list[Node] = []
    results, late = set[str](), set[str]()  # of the members, and of the waiting nodes

    def closed() -> list[Node]:
        nodes = sorted(ancestry(members, is_auxiliary), key=places.__getitem__)
        return [_segment(model, members, nodes, needed, reasons), *waiting]

    for step in steps:
        if not isinstance(step, Node):
            if late.intersection(map(name_of, boundary([*ancestry([step], is_auxiliary)]))):
                ordered += closed()
                members, waiting, results, late = [], [], set(), set()
            members.append(step)
            results.update(map(name_of, step.outputs))
        elif any(name in late or name in results for name in needs(step)):
            waiting.append(step)
            late.update(step.outputs)
        else:
            ordered.append(step)
    return ordered + closed() if members else ordered


def _segment(
    model: ir.Model,
    members: Sequence[ir.Node],
    nodes: Sequence[ir.Node],
    needed: Collection[str],
    reasons: Mapping[ir.Node, str],
) -> Foreign:
    """`nodes` are the members, with those that compute their auxiliary values."""
    inside = set(members)
    inputs = [value for value in boundary(nodes) if value.const_value is None]
    floats = [value for node in members for value in node.outputs if not is_auxiliary(value)]
    outputs = [
        value
        for value in floats
        if value.is_graph_output() or value.name in needed or _leaves(value, inside)
    ]
    for value in outputs:
        require(
            value.type is not None and shape_of(value) is not None,
            f"the shape of {value.name} cannot be inferred; declare it in the model's value_info",
        )
    return Foreign(
        name=name_of(members[0]),
        merged=tuple(map(name_of, members[1:])),
        inputs=tuple(map(name_of, inputs)),
        outputs=tuple(map(name_of, outputs)),
        onnx=submodel(model, nodes, outputs).SerializeToString(),
        operators=tuple(
            f"{label(node)}: {reasons[node]}" if reasons.get(node) else label(node)
            for node in nodes
        ),
    )


def _leaves(value: ir.Value, members: Collection[ir.Node]) -> bool:
    """Whether a node that is not a member needs the value, at once or through auxiliary ones."""
    return any(
        reader not in members
        and (not is_plumbing(reader) or any(_leaves(v, members) for v in reader.outputs))
        for reader in value.consumers()
    )


def is_plumbing(node: ir.Node) -> bool:
    """Whether the node computes auxiliary values only."""
    return all(is_auxiliary(value) for value in node.outputs if value.name)
