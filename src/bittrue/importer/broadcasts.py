"""Passing by an Expand whose reader broadcasts anyway, as in `x * gate.expand_as(x)`."""

from collections.abc import Collection

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from bittrue.importer.values import MERGED, dimensions_of, name_of, operator_of, producer_of

BROADCASTING = ("Add", "Sub", "Mul")


def skip_expansions(model: ir.Model, kept: Collection[ir.Node]) -> None:
    """The result keeps its shape as long as the other operand has all of it."""
    for node in model.graph:
        if operator_of(node) not in BROADCASTING or len(node.inputs) != 2:
            continue
        shape = dimensions_of(node.outputs[0])
        for index in range(2):
            expand, other = producer_of(node, "Expand", index), node.inputs[1 - index]
            if expand is not None and expand not in kept and dimensions_of(other) == shape != ():
                node.replace_input_with(index, expand.inputs[0])
                node.meta[MERGED] = (name_of(expand),)
    RemoveUnusedNodesPass()(model)
