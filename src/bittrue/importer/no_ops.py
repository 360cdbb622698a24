"""Removing the nodes that return their input."""

import onnx_ir as ir
from onnx_ir.passes.common import IdentityEliminationPass, RemoveUnusedNodesPass

from bittrue.importer.values import attribute, constant_of, input_at, is_needed, operator_of
from bittrue.importer.windows import POOLS, window_of


def remove_no_ops(model: ir.Model) -> None:
    """An Identity is left only where an output needs a name of its own."""
    for node in model.graph:
        if _returns_input(node) and not any(map(is_needed, node.outputs[1:])):
            node.op_type = "Identity"
            node.attributes.clear()
            node.resize_inputs(1)
            node.resize_outputs(1)
    IdentityEliminationPass()(model)
    RemoveUnusedNodesPass()(model)


def _returns_input(node: ir.Node) -> bool:
    operator, source = operator_of(node), input_at(node, 0)
    if operator == "Dropout":
        training = input_at(node, 2)
        return training is None or ((mode := constant_of(training)) is not None and not mode)
    if operator == "Cast":
        return source is not None and source.dtype == attribute(node, "to")
    if operator in POOLS and (window := window_of(node)):
        return set(window.kernel + window.strides) == {1} and set(window.pads) == {(0, 0)}
    return False
