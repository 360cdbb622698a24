"""From ONNX nodes to those of the float graph."""

from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

import onnx_ir as ir

from bittrue.errors import Error
from bittrue.importer.foreign import gather_segments, is_plumbing
from bittrue.importer.names import tensor_names
from bittrue.importer.nodes import Node
from bittrue.importer.operands import Operands, UnsupportedError, View, supported
from bittrue.importer.operators import LOWERINGS
from bittrue.importer.values import label, name_of, operator_of

NAMES_SHOWN = 3


def lower(model: ir.Model, keep_float: Sequence[str]) -> tuple[list[Node], dict[str, View]]:
    """The nodes, and the tensors that were added to join them."""
    taken = tensor_names(model.graph) | set(map(name_of, model.graph))
    steps: list[Node | ir.Node] = []
    views: dict[str, View] = {}
    refused: dict[tuple[str, str], list[str]] = defaultdict(list)
    for node in model.graph:
        if is_plumbing(node):
            continue
        if any(fnmatchcase(name_of(node), pattern) for pattern in keep_float):
            steps.append(node)
            continue
        operator, operands = operator_of(node), Operands(node, model.opset_imports[""], taken)
        try:
            supported(operator in LOWERINGS, "")
            steps += LOWERINGS[operator](operands)
            views |= operands.views
        except UnsupportedError as reason:
            refused[operator, str(reason)].append(name_of(node))
        except Error as error:
            raise Error(f"{label(node)} is not valid: {error}") from error
    if refused:
        listed = "; ".join(_describe(*kind, names) for kind, names in refused.items())
        raise Error(
            f"these operators are not supported yet: {listed}. "
            'To run a node in float, name it in keep, as in keep={"NAME": "float"}'
        )
    return gather_segments(model, steps), views


def _describe(operator: str, reason: str, names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    where = f" where {reason}" if reason else ""
    return f"{operator} ({', '.join(names[:NAMES_SHOWN])}{more}){where}"
