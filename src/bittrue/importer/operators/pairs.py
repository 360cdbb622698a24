"""A QuantizeLinear and its DequantizeLinear, which give an activation its codes."""

import math

import numpy as np
import onnx_ir as ir

from bittrue.errors import require
from bittrue.importer.nodes import GivenCodes, Node
from bittrue.importer.operands import Operands, UnsupportedError, supported
from bittrue.importer.operators.arithmetic import affine
from bittrue.importer.operators.registry import lowers
from bittrue.importer.values import operator_of

CODE_TYPES = {ir.DataType.UINT8, ir.DataType.INT8, ir.DataType.UINT16, ir.DataType.INT16}


@lowers("DequantizeLinear")
def pair(op: Operands) -> list[Node]:
    """An identity, which later folds into the node before it."""
    source = _producer(op)
    clip = source if operator_of(source.node) == "Clip" else None  # as for PyTorch's 0..127
    quantize = _producer(clip) if clip else source
    supported(operator_of(quantize.node) == "QuantizeLinear", "no QuantizeLinear made its codes")
    kind = quantize.node.outputs[0].dtype
    if kind is None or kind not in CODE_TYPES:
        raise UnsupportedError("its codes are not integers of 8 or 16 bits")
    limits = np.iinfo(kind.numpy())
    codes, written = _codes(op, limits), _codes(quantize, limits)
    supported(
        codes.axis == written.axis
        and np.array_equal(codes.scale, written.scale)
        and np.array_equal(codes.zero_point, written.zero_point),
        "its scale or zero point is not that of its QuantizeLinear",
    )
    bounds = [-math.inf, math.inf]
    for index in 1, 2:
        if clip and clip.has(index):
            supported(codes.axis is None, "it clips codes that have a scale for each channel")
            centred = clip.constant(index).item() - limits.min - codes.zero_point.item()
            bounds[index - 1] = centred * codes.scale.item()
    op.given[op.output.name] = codes
    return [affine(op, [quantize.activation(0)], low=bounds[0], high=bounds[1])]


def _producer(op: Operands) -> Operands:
    value = op.node.inputs[0]
    if value is None or (node := value.producer()) is None:
        raise UnsupportedError("no QuantizeLinear made its codes")
    return Operands(node, op.opset, op.taken)


def _codes(op: Operands, limits: "np.iinfo[np.integer]") -> GivenCodes:
    supported(not op.attribute("block_size"), "it has a scale for each block")
    scale = op.constant(1).ravel().astype(np.float32)
    zero_point = op.constant(2).ravel().astype(np.int32) if op.has(2) else np.int32(0)
    require((scale > 0).all(), "its scale is not positive")
    require(zero_point.size in (1, scale.size), "its scale and zero point differ in length")
    axis = None
    if scale.size > 1:
        x = op.output if op.node.op_type == "DequantizeLinear" else op.activation(0)
        axis = op.axis(op.attribute("axis", 1), x)
        require(x.shape[axis] in (scale.size, None), f"its scales do not fit its input {x.shape}")
    unsigned = np.broadcast_to(zero_point, scale.shape) - np.int32(limits.min)
    return GivenCodes(scale, unsigned, limits.bits, axis)
