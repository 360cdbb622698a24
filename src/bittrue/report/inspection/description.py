"""What the file alone says of a layer, whatever its type."""

from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from bittrue.graph import Convolution, FloatSegment, Operator, Tensor, Winograd
from bittrue.report.inspection.records import Layer, Operand, Taps
from bittrue.report.inspection.widths import Span, registers, worst_case

_NO_CONSTANTS = {"name", "inputs", "outputs", "weights", "onnx"}


def describe(layer: Operator) -> Layer:
    stored = {f.name: getattr(layer, f.name) for f in fields(layer) if f.name not in _NO_CONSTANTS}
    constants = msgspec.to_builtins(stored, enc_hook=_plain)
    rescale = constants.get("rescale") or constants
    weights = getattr(layer, "weights", None)
    return Layer(
        name=layer.name,
        type=type(layer).__name__,
        algorithm=_algorithm(layer),
        float_operators=layer.operators if isinstance(layer, FloatSegment) else (),
        inputs=list(map(_operand, layer.inputs)),
        outputs=list(map(_operand, layer.outputs)),
        weights=None if weights is None else Span.of(weights),
        multiplier=np.ravel(rescale.get("multiplier", rescale.get("multipliers", []))).tolist(),
        shift=np.ravel(rescale.get("shift", [])).tolist(),
        constants=constants,
        worst_case=worst_case(layer),
        registers=registers(layer),
        taps=_taps(layer) if isinstance(layer, Winograd) else None,
    )


def _algorithm(layer: Operator) -> str:
    if isinstance(layer, Winograd):
        name = f"{'grouped ' * (layer.groups > 1)}Winograd {layer.tile.name}"
    elif isinstance(layer, Convolution):
        kernel = "x".join(map(str, layer.window.kernel))
        kind = {layer.input.channels: "depthwise", 1: "direct"}.get(layer.groups, "grouped")
        name = f"{kind} {kernel}" if kernel else "dense"
    else:
        return "float" if isinstance(layer, FloatSegment) else type(layer).__name__
    return f"{name} + add" if layer.residual else name


def _operand(tensor: Tensor) -> Operand:
    if (codes := tensor.codes) is None:
        return Operand(tensor.name, tensor.shape, tensor.dtype)
    scale, zero_point = codes.scale.tolist(), codes.zero_point.tolist()
    centred = Span.of(codes.centred)
    return Operand(tensor.name, tensor.shape, codes.dtype, codes.axis, scale, zero_point, centred)


def _taps(layer: Winograd) -> Taps:
    return Taps(layer.stages["transformed"].magnitude.max(1).tolist())


def _plain(value: object) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)
