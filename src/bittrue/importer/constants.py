"""Folding all that does not depend on the inputs' values, computations on sizes included."""

from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import RemoveUnusedNodesPass

from bittrue.errors import Error
from bittrue.importer.inference import infer_outputs
from bittrue.importer.names import claim, tensor_names
from bittrue.importer.submodel import evaluator
from bittrue.importer.values import (
    attribute,
    constant_of,
    input_at,
    label,
    name_of,
    operator_of,
    reads,
    shape_of,
)
from bittrue.importer.windows import spell_out_pads

FREE = np.iinfo(np.int64).min + 12345  # stands for a free size; no exporter writes this number
MOVES_ELEMENTS = {"Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Reshape", "Identity"}
RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")

Sizes = dict[ir.Value, NDArray[np.int64]]  # lists of sizes in which some are FREE


def fold_constants(model: ir.Model) -> None:
    """Infer shapes and fold in one sweep, since each feeds the other."""
    RemoveUnusedNodesPass()(model)
    sizes: Sizes = {}
    for node in list(model.graph):
        try:
            _pin_target(model.graph, node, sizes)
            _spell_out_cast(node)
            spell_out_pads(node)
            infer_outputs(model, node)
            results = _evaluate(model, node, sizes)
        except Error as error:
            raise Error(f"{label(node)} is not valid: {error}") from error
        if results is None:
            continue
        if any(_has_free_size(result) for result in results):
            sizes.update(zip(node.outputs, results, strict=True))
        else:
            _replace(model.graph, node, results)
    RemoveUnusedNodesPass()(model)


def set_target(graph: ir.Graph, reshape: ir.Node, target: NDArray[np.int64]) -> None:
    """Give a Reshape a constant of its own, since others may share the one it had."""
    name = claim(f"{reshape.name}/shape", tensor_names(graph))
    reshape.replace_input_with(1, _add_constant(graph, name, target))


def _has_free_size(array: NDArray[Any]) -> bool:
    return array.dtype == np.int64 and bool((array == FREE).any())


def _pin_target(graph: ir.Graph, node: ir.Node, sizes: Sizes) -> None:
    """A Reshape's only free size is all that is left, so -1 says the same."""
    value = input_at(node, 1)
    if operator_of(node) == "Reshape" and value in sizes and (sizes[value] < 0).sum() == 1:
        set_target(graph, node, np.maximum(sizes[value], -1))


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
    if operator == "Shape" and (shape := shape_of(first)) is not None:
        part = shape[attribute(node, "start") : attribute(node, "end")]
        return [np.array([FREE if size is None else size for size in part], np.int64)]
    keeps_values = operator == "Identity" or (
        operator == "Cast" and first is not None and first.dtype == attribute(node, "to")
    )
    if keeps_values and first is not None:
        known = sizes.get(first, constant_of(first))
        return None if known is None else [known]
    feeds = {}
    for value in (value for value in reads(node) if value.const_value is None):
        is_data = operator == "Concat" or (operator in MOVES_ELEMENTS and value is first)
        known = _sizes_in(value, sizes) if is_data else None
        if known is None:
            return None
        feeds[name_of(value)] = known
    if operator.startswith(RANDOM) or not all(
        isinstance(value.type, ir.TensorType) for value in node.outputs
    ):
        return None
    return list(evaluator(model, [node], node.outputs, threads=1)(feeds).values())


def _sizes_in(value: ir.Value, sizes: Sizes) -> NDArray[np.int64] | None:
    """What is known of an integer list of known length: possibly nothing else."""
    if value in sizes:
        return sizes[value]
    shape = value.shape
    if value.dtype != ir.DataType.INT64 or shape is None or len(shape) > 1 or shape.is_dynamic():
        return None
    return np.full(shape.numpy(), FREE)


def _replace(graph: ir.Graph, node: ir.Node, results: list[NDArray[Any]]) -> None:
    for value, result in zip(node.outputs, results, strict=True):
        constant = _add_constant(graph, name_of(value), result)
        value.replace_all_uses_with(constant, replace_graph_outputs=True)
    graph.remove(node, safe=True)


def _add_constant(graph: ir.Graph, name: str, array: NDArray[Any]) -> ir.Value:
    tensor = ir.tensor(array, name=name)
    value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
    graph.register_initializer(value)
    return value
