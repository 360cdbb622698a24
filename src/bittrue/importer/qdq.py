"""Models that are already quantized: their repeated nodes, and the scales of their weights."""

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike
from onnx_ir.passes.common import RemoveUnusedNodesPass

from bittrue.importer.nodes import Floats
from bittrue.importer.values import constant_of, input_at, operator_of

SCALE = "bittrue.scale"  # a key in a folded constant's `meta`
KEEPS_CODES = {"Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Cast"}
SLACK = 1e-3  # of a code: far above float32's rounding


def merge_repeated_pairs(model: ir.Model) -> None:
    """Some tools give each reader a pair of its own, which would hide the tensor's one scale."""
    seen: dict[object, ir.Value] = {}
    for node in model.graph:
        if operator_of(node) in ("QuantizeLinear", "DequantizeLinear"):
            settings = tuple((name, each.value) for name, each in sorted(node.attributes.items()))
            key = node.op_type, settings, *map(_identity, node.inputs)
            (result,) = node.outputs
            if seen.setdefault(key, result) is not result and not result.is_graph_output():
                result.replace_all_uses_with(seen[key])
    RemoveUnusedNodesPass()(model)


def _identity(value: ir.Value | None) -> object:
    array = constant_of(value)
    return value if array is None else (array.dtype, array.shape, array.tobytes())


def stored_scale(value: ir.Value | None) -> Floats | None:
    """The scale of the DequantizeLinear that a constant came from."""
    return None if value is None else value.meta.get(SCALE)


def carry_scale(node: ir.Node, result: ir.Value) -> None:
    """Call it when the node is folded into the result."""
    if operator_of(node) == "DequantizeLinear":
        result.meta[SCALE] = constant_of(input_at(node, 1))
    elif operator_of(node) in KEEPS_CODES:
        result.meta[SCALE] = stored_scale(input_at(node, 0))


def fitting_scale(weights: Floats, scale: Floats | None, factor: ArrayLike = 1) -> Floats | None:
    """`|scale * factor|` for each output, if the weights are int8 codes times that."""
    if scale is None or scale.size not in (1, len(weights)):
        return None
    steps = np.abs(np.broadcast_to(scale.ravel(), len(weights)) * np.asarray(factor, np.float32))
    if not (steps > 0).all():
        return None
    codes = weights.reshape(len(weights), -1) / steps[:, None]
    whole = np.abs(codes - np.rint(codes).clip(-128, 127)).max() <= SLACK
    return steps.astype(np.float32) if whole else None
