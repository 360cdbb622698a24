"""Convolutions and dense layers."""

from dataclasses import replace

import numpy as np

from bittrue.errors import require
from bittrue.graph.window import LARGEST_SPACING, Window
from bittrue.importer.nodes import Conv, Floats, Node
from bittrue.importer.operands import Operands, Tensor, fixed, supported
from bittrue.importer.operators.registry import lowers
from bittrue.importer.qdq import fitting_scale, stored_scale


@lowers("Conv")
def convolution(op: Operands) -> list[Node]:
    x = op.feature_map()
    return [_layer(op, x, op.constant(1), op.window(x))]


@lowers("ConvTranspose")
def transposed_convolution(op: Operands) -> list[Node]:
    """A plain convolution on a map whose values are spread a stride apart."""
    x, stored, groups = op.feature_map(), op.constant(1), op.attribute("group", 1)
    forward = op.declared_window()
    supported(max(forward.strides) <= LARGEST_SPACING, f"its stride is above {LARGEST_SPACING}")
    require(groups > 0 and len(stored) % groups == 0, f"it cannot have {groups} groups")
    weights = stored.reshape(groups, -1, *stored.shape[1:]).swapaxes(1, 2)
    weights = np.flip(weights.reshape(-1, *weights.shape[2:]), tuple(range(2, stored.ndim)))
    pads = _transposed_pads(op, x, forward)
    plain = max(forward.strides) == 1 and min(map(min, pads)) >= 0
    spacing = None if plain else forward.strides
    window = replace(forward, strides=(1,) * forward.rank, pads=pads, same=None, spacing=spacing)
    return [_layer(op, x, np.ascontiguousarray(weights), window)]


def _transposed_pads(op: Operands, x: Tensor, forward: Window) -> tuple[tuple[int, int], ...]:
    """ONNX's pads count what is cut from the full result, which needs a span less 1 at each end."""
    extras = op.attribute("output_padding") or (0,) * forward.rank
    target = op.attribute("output_shape", ())[-forward.rank :]
    require(len(extras) == forward.rank, f"output_padding needs {forward.rank} numbers")
    pads = []
    for axis, (span, stride) in enumerate(zip(forward.spans, forward.strides, strict=True)):
        before, after = forward.pads[axis]
        if target or forward.same:
            cut = max(span + extras[axis] - stride, 0)
            if target:
                size = fixed(x.shape[2:], "it has an output_shape on a map of free size")[axis]
                cut = (size - 1) * stride + span + extras[axis] - target[axis]
            before = max(cut // 2 if forward.same == "upper" else cut - cut // 2, 0)
            after = cut - before
        pads.append((span - 1 - before, span - 1 - after + extras[axis]))
    return tuple(pads)


def _layer(op: Operands, x: Tensor, weights: Floats, window: Window) -> Conv:
    groups = op.attribute("group", 1)
    bias = op.constant(2) if op.has(2) else np.zeros(len(weights), np.float32)
    require(
        weights.shape[2:] == window.kernel
        and x.shape[1] in (weights.shape[1] * groups, None)
        and groups > 0
        and len(weights) % groups == 0
        and bias.shape == weights.shape[:1],
        f"weights {weights.shape}, bias {bias.shape} and {groups} groups do not fit its kernel "
        f"and input {x.shape}",
    )
    scale = stored_scale(op.node.inputs[1])
    if scale is not None and op.node.op_type == "ConvTranspose" and scale.size > 1:
        scale = np.tile(scale, groups)  # its stored output axis spans one group
    return Conv(
        **op.wiring(x),
        weights=weights,
        bias=bias,
        window=window,
        groups=groups,
        weight_scale=fitting_scale(weights, scale),
    )


@lowers("Gemm", "MatMul")
def dense(op: Operands) -> list[Node]:
    """MatMul is a Gemm with no attributes and no bias."""
    x, matrix = op.activation(0), op.constant(1)
    supported(matrix.ndim == 2, "its weights are not a matrix")
    supported(not op.attribute("transA"), "it transposes its input")
    supported(len(x.shape) > 1, "its input has one axis")
    weights = matrix if op.attribute("transB") else matrix.T
    require(
        x.shape[-1] in (weights.shape[1], None),
        f"weights {matrix.shape} do not fit its input {x.shape}",
    )
    if (alpha := np.float32(op.attribute("alpha", 1))) != 1:
        weights = weights * alpha
    bias = np.zeros(len(weights), np.float32)
    if op.has(2):
        addend = op.constant(2)
        supported(addend.shape[:-1] in ((), (1,)), "its bias differs from row to row")
        require(addend.size in (1, bias.size), f"a bias {addend.shape} does not fit its weights")
        bias += np.float32(op.attribute("beta", 1)) * addend.ravel()
    scale = fitting_scale(weights, stored_scale(op.node.inputs[1]), alpha)
    return [Conv(**op.wiring(x), weights=weights, bias=bias, window=Window(), weight_scale=scale)]
