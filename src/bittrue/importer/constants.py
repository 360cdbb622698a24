"""Folding all that does not depend on the inputs' values, computations on sizes included."""

from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import RemoveUnusedNodesPass

from bittrue.errors import Error
from bittrue.graph.limits import require_tensor_size
from bittrue.importer.inference import infer_outputs
from bittrue.importer.names import claim, tensor_names
from bittrue.importer.qdq import carry_scale
from bittrue.importer.sizes import INTEGERS, Sizes
from bittrue.importer.submodel import evaluator
from bittrue.importer.trial import measure_outputs
from bittrue.importer.values import (
    OF_SIZES,
    activations,
    attribute,
    constant_of,
    input_at,
    label,
    name_of,
    operator_of,
    shape_of,
)
from bittrue.importer.windows import spell_out_pads

MOVES_ELEMENTS = {"Gather", "Slice", "Split", "Squeeze", "Unsqueeze", "Reshape"}
ARITHMETIC = {"Add", "Sub", "Mul", "Div"}
RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
TAKEN = "bittrue.taken"  # in a graph's `meta`: its tensors' names, which are slow to list each time


def fold_constants(model: ir.Model) -> None:
    """Infer shapes and fold in one sweep, since each feeds the other."""
    RemoveUnusedNodesPass()(model)
    sizes = Sizes()
    for value in model.graph.inputs:
        _require_size(value)
        sizes.assign(value, shape_of(value) or ())
    for node in list(model.graph):
        try:
            _fold(model, node, sizes)
        except Error as error:
            raise Error(f"{label(node)} is not valid: {error}") from error
    RemoveUnusedNodesPass()(model)


def set_second_input(graph: ir.Graph, node: ir.Node, array: NDArray[np.int64]) -> None:
    """Give a node a constant of its own, since others may share the one it had."""
    if TAKEN not in graph.meta:
        graph.meta[TAKEN] = tensor_names(graph)
    name = claim(f"{node.name}/operand", graph.meta[TAKEN])
    node.replace_input_with(1, _add_constant(graph, name, array))


def _fold(model: ir.Model, node: ir.Node, sizes: Sizes) -> None:
    _spell_out_cast(node)
    spell_out_pads(node)
    infer_outputs(model, node)
    for value in node.outputs:
        _require_size(value)
    sources = activations(node)
    results = _evaluate(model, node, sizes)
    if results is not None and not (sources and any(map(sizes.has_free_size, results))):
        _replace(model.graph, node, results)
        return
    if operator_of(node) in ("Shape", "Size") or (
        sources and all(OF_SIZES in value.meta for value in sources)
    ):
        for value in node.outputs:
            value.meta[OF_SIZES] = True
    if results is not None:
        for value, result in zip(node.outputs, results, strict=True):
            sizes.lists[value], value.shape = result, ir.Shape(result.shape)
        return
    sizes.follow(node)
    if measure_outputs(model, node):
        sizes.follow(node)
    _pin_target(model.graph, node)


def _require_size(value: ir.Value) -> None:
    """Before folding or a trial run makes it. A free size counts as 1."""
    require_tensor_size(name_of(value), tuple(size or 1 for size in shape_of(value) or ()))


def _pin_target(graph: ir.Graph, node: ir.Node) -> None:
    """A Reshape's only free size is all that is left, so -1 says the same."""
    shape, target = shape_of(node.outputs[0]), input_at(node, 1)
    computed = operator_of(node) == "Reshape" and constant_of(target) is None
    if computed and shape is not None and shape.count(None) <= 1 and 0 not in shape:
        set_second_input(graph, node, np.array([size or -1 for size in shape], np.int64))


def _spell_out_cast(node: ir.Node) -> None:
    """CastLike takes only the type of its second input, so it must not wait for the values."""
    like = input_at(node, 1)
    if operator_of(node) == "CastLike" and like is not None and like.dtype is not None:
        node.op_type = "Cast"
        node.attributes["to"] = ir.AttrInt64("to", like.dtype.value)
        node.resize_inputs(1)


def _evaluate(model: ir.Model, node: ir.Node, sizes: Sizes) -> list[NDArray[Any]] | None:
    """The node's results, or None if they depend on the inputs."""
    operator, first = operator_of(node), input_at(node, 0)
    if operator == "Constant" and "value" in node.attributes:
        return [attribute(node, "value").numpy()]
    if operator == "Shape" and shape_of(first) is not None:
        return [sizes.encode(sizes.of(first)[attribute(node, "start") : attribute(node, "end")])]
    if operator in ARITHMETIC and activations(node):
        result = sizes.arithmetic(node)
        return None if result is None else [result]
    keeps_values = operator == "Identity" or (
        operator == "Cast" and first is not None and first.dtype == attribute(node, "to")
    )
    if keeps_values and first is not None:
        known = sizes.lists.get(first, constant_of(first))
        return None if known is None else [known]
    moves = operator in MOVES_ELEMENTS or (operator == "Cast" and attribute(node, "to") in INTEGERS)
    feeds = {}
    for value in activations(node):
        known = sizes.list_in(value) if operator == "Concat" or (moves and value is first) else None
        if known is None:
            return None
        feeds[name_of(value)] = known
    if operator.startswith(RANDOM) or not all(
        isinstance(value.type, ir.TensorType) for value in node.outputs
    ):
        return None
    return list(evaluator(model, [node], node.outputs, threads=1)(feeds).values())


def _replace(graph: ir.Graph, node: ir.Node, results: list[NDArray[Any]]) -> None:
    for value, result in zip(node.outputs, results, strict=True):
        constant = _add_constant(graph, name_of(value), result)
        carry_scale(node, constant)
        value.replace_all_uses_with(constant, replace_graph_outputs=True)
    graph.remove(node, safe=True)


def _add_constant(graph: ir.Graph, name: str, array: NDArray[Any]) -> ir.Value:
    tensor = ir.tensor(array, name=name)
    value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
    graph.register_initializer(value)
    return value
