"""From ONNX nodes to those of the float graph."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import onnx_ir as ir

from bittrue.errors import Error
from bittrue.importer.chains import find_functions
from bittrue.importer.foreign import gather_segments, is_plumbing
from bittrue.importer.formulas import FORMULAS, formula_of
from bittrue.importer.islands import normalizations, stranded
from bittrue.importer.names import tensor_names
from bittrue.importer.nodes import GivenCodes, Node
from bittrue.importer.operands import Operands, UnsupportedError, View, supported
from bittrue.importer.operators import LOWERINGS
from bittrue.importer.values import MERGED, label, name_of, operator_of


class Lowered(NamedTuple):
    nodes: list[Node]
    views: dict[str, View]  # the tensors that were added to join them
    given: dict[str, GivenCodes]


def lower(model: ir.Model, kept: Collection[ir.Node]) -> Lowered:
    """The `kept` nodes stay in float, and so do those that have no integer form."""
    graph, opset = model.graph, model.opset_imports[""]
    taken = tensor_names(graph) | set(map(name_of, graph))
    operands = {node: Operands(node, opset, taken) for node in graph if node not in kept}
    formulas, no_formula = _attempt(formula_of, operands)
    chains = list(find_functions(graph, formulas))
    ends = {member: members[-1] for members, _ in chains for member in members}

    working = [node for node in graph if not is_plumbing(node)]
    single = {node: operands[node] for node in working if node in operands and node not in ends}
    lowered, reasons = _attempt(_lower_node, single)
    lowered |= {members[-1]: [function] for members, function in chains}
    for node in reasons:
        if operator_of(node) in FORMULAS and not reasons[node]:
            reasons[node] = no_formula.get(node, "it is too steep or not finite for a table")

    def foreign() -> list[ir.Node]:
        return [node for node in working if ends.get(node, node) not in lowered]

    for node in normalizations(graph, foreign()):
        lowered.pop(node, None)
    for node in stranded(lowered, foreign()):
        del lowered[node]
    steps: list[Node | ir.Node] = []
    for node in working:
        steps += lowered.get(node, []) if ends.get(node, node) in lowered else [node]
    return Lowered(
        gather_segments(model, steps, reasons),
        {name: view for node in lowered for name, view in operands[node].views.items()},
        {name: codes for node in lowered for name, codes in operands[node].given.items()},
    )


def _lower_node(op: Operands) -> list[Node]:
    operator = operator_of(op.node)
    supported(operator in LOWERINGS, "")
    nodes = LOWERINGS[operator](op)
    nodes[0] = replace(nodes[0], merged=op.node.meta.get(MERGED, ()))
    return [*op.preceding, *nodes, *op.following]


def _attempt[T](
    function: Callable[[Operands], T], operands: Mapping[ir.Node, Operands]
) -> tuple[dict[ir.Node, T], dict[ir.Node, str]]:
    """The results, and the reasons for each refusal."""
    results, reasons = {}, {}
    for node, op in operands.items():
        try:
            results[node] = function(op)
        except UnsupportedError as reason:
            reasons[node] = str(reason)
        except Error as error:
            raise Error(f"{label(node)} is not valid: {error}") from error
    return results, reasons
