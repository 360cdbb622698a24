"""Questions about the nodes and values of an ONNX graph."""

from collections.abc import Callable, Iterable
from typing import Any

import onnx_ir as ir
from numpy.typing import NDArray

from bittrue.importer.nodes import Shape

OF_SIZES = "bittrue.of_sizes"  # in `meta`: the value depends on the inputs' sizes alone
MERGED = "bittrue.merged"  # in a node's `meta`: the names of the nodes that it replaced


def operator_of(node: ir.Node) -> str:
    """The type, with its domain unless that is ONNX's own."""
    return f"{node.domain}.{node.op_type}" if node.domain else node.op_type


def label(node: ir.Node) -> str:
    return f"{operator_of(node)} ({node.name})"


def name_of(item: ir.Node | ir.Value) -> str:
    return item.name or ""


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    return node.attributes[name].value if name in node.attributes else default


def input_at(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def producer_of(node: ir.Node, operator: str, index: int = 0) -> ir.Node | None:
    """The node that computes an input, if it is of this type."""
    value = input_at(node, index)
    producer = None if value is None else value.producer()
    return producer if producer is not None and operator_of(producer) == operator else None


def constant_of(value: ir.Value | None) -> NDArray[Any] | None:
    return None if value is None or value.const_value is None else value.const_value.numpy()


def shape_of(value: ir.Value | None) -> Shape | None:
    """None where even the rank is unknown. Some exporters write a free size as -1."""
    if value is None or value.shape is None:
        return None
    return tuple(size if isinstance(size, int) and size >= 0 else None for size in value.shape)


def dimensions_of(value: ir.Value | None) -> tuple[int | str, ...]:
    """Once constants are folded, two free sizes have the same symbol only if they are equal."""
    sizes = () if value is None or value.shape is None else value.shape
    return tuple(size if isinstance(size, int) else str(size.value) for size in sizes)


def symbols_of(value: ir.Value | None) -> list[str]:
    return [size for size in dimensions_of(value) if isinstance(size, str)]


def is_float(value: ir.Value) -> bool:
    return bool(value.type == ir.TensorType(ir.DataType.FLOAT))


def is_auxiliary(value: ir.Value) -> bool:
    """Sizes, indices, masks and scalars never leave a float segment: each computes its own."""
    if value.is_graph_output():
        return False
    other_type = value.type is not None and not is_float(value)
    return other_type or shape_of(value) == () or OF_SIZES in value.meta


def is_needed(value: ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()


def reads(node: ir.Node) -> list[ir.Value]:
    """The node's inputs, and the values that its subgraphs take from outside."""
    values = [value for value in node.inputs if value is not None]
    for body in node.attributes.values():
        if body.type == ir.AttributeType.GRAPH:
            inner = (value for each in body.as_graph().all_nodes() for value in each.inputs)
            values += [value for value in inner if value and value.graph is node.graph]
    return list(dict.fromkeys(values))


def activations(node: ir.Node) -> list[ir.Value]:
    return [value for value in reads(node) if value.const_value is None]


def ancestry(
    nodes: Iterable[ir.Node], through: Callable[[ir.Value], bool] = lambda value: True
) -> set[ir.Node]:
    """The nodes and all that they depend on `through` the chosen values."""
    found, edge = set[ir.Node](), set(nodes)
    while edge:
        found |= edge
        producers = (value.producer() for node in edge for value in reads(node) if through(value))
        edge = {node for node in producers if node is not None} - found
    return found


def with_ancestors(graph: ir.Graph, nodes: Iterable[ir.Node]) -> list[ir.Node]:
    """In the graph's order."""
    found = ancestry(nodes)
    return [node for node in graph if node in found]


def positions(graph: ir.Graph) -> dict[ir.Node, int]:
    return {node: place for place, node in enumerate(graph)}
