"""The constants with which a layer's sums become codes, an activation after it included."""

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.arith.pieces import ARGUMENT_BITS, LARGEST_ARGUMENT, PIECES, WORD
from bittrue.arith.rounding import MAGIC_BITS, float_form_is_exact
from bittrue.gpu.kernels import epilogue
from bittrue.gpu.kernels.epilogue import Form, Sink
from bittrue.gpu.plan.context import Context, excess, stored_zero
from bittrue.graph import Activation, Add, AveragePool, Gate, Linear, Multiply, Table
from bittrue.graph.operator import Clamp, Rescale

Rescaling = Linear | Add | Multiply | AveragePool | Activation

STAGE_ROWS, TABLE_ROWS = epilogue.STAGE_ROWS.value, epilogue.TABLE_ROWS.value


def plan_sink(
    context: Context, layer: Rescaling, means: list[Rescale] | None = None
) -> tuple[Sink, Form]:
    """A pool has a table for each of its `means`, which depend on the shape."""
    activation = layer if isinstance(layer, Activation) else context.graph.sole_activation(layer)
    tables, curve, entries, form = context.once(
        (layer, "epilogue"), lambda: _constants(layer, activation, means), shaped=bool(means)
    )
    residual = layer.residual if isinstance(layer, Linear) else None
    output = context.create((activation or layer).output)
    return Sink(output, tables, curve, entries, residual and context.maps[residual]), form


def _constants(
    layer: Rescaling, activation: Activation | None, means: list[Rescale] | None
) -> tuple[Array, Array | None, Array | None, Form]:
    channels, rescales = layer.output.channels, means or [layer.rescale]
    tables = np.zeros((len(rescales), TABLE_ROWS, channels), np.int32)
    for table, rescale in zip(tables, rescales, strict=True):
        table[:STAGE_ROWS], is_float = _first_stage(layer, activation, rescale)
    if isinstance(layer, Linear) and layer.residual_gain is not None:
        tables[:, epilogue.RESIDUAL_GAIN.value] = layer.residual_gain
    curve, entries, form = None, None, Form(channels, floats=(is_float,))
    if activation is not None:
        stage, is_float = _stage(activation, activation.rescale, activation.clamp)
        tables[:, STAGE_ROWS : 2 * STAGE_ROWS] = stage
        form = form._replace(floats=(*form.floats, is_float))
    if isinstance(activation, Gate):
        tables[:, epilogue.SHRINK.value] = activation.shrink
        places = np.arange(WORD[0], WORD[1] + 1) - (activation.first << activation.width_bits)
        entries = activation.factors.take(places, mode="clip").astype(np.int16)
        form = form._replace(curve="gate")
    if isinstance(activation, Table):
        curve = np.array([activation.width_bits, activation.first, activation.bend_shift], np.int32)
        entries = np.stack([activation.bases, activation.slopes, activation.bends], -2)
        form = form._replace(curve="table", channel_step=3 * PIECES * (len(entries) > 1))
    alike = (tables == tables[..., :1]).all((0, 2))
    return tables, curve, entries, form._replace(uniform=tuple(alike.tolist()))


def _first_stage(
    layer: Rescaling, activation: Activation | None, rescale: Rescale
) -> tuple[Array, bool]:
    """Before an activation, it also saturates that one's argument."""
    if activation is None:
        return _stage(layer, rescale, layer.clamp)
    is_gate, clamp = isinstance(activation, Gate), layer.clamp
    limits = WORD if is_gate else (-LARGEST_ARGUMENT, LARGEST_ARGUMENT)
    if layer is activation:
        identity = np.array([2, 1, 0, *limits])[:, None]
        return np.broadcast_to(identity, (STAGE_ROWS, layer.output.channels)), False
    clamp = Clamp(clamp.low.clip(*limits), clamp.high.clip(*limits))
    return _stage(layer, rescale, clamp, 16 if is_gate else ARGUMENT_BITS)


def _stage(layer: Rescaling, rescale: Rescale, clamp: Clamp, bits: int = 0) -> tuple[Array, bool]:
    """Its rows, and whether they are the float form's."""
    output, multiplier, shift = layer.output, rescale.multiplier, rescale.shift
    bits = bits or 8 * np.dtype(output.dtype).itemsize
    low, zero = clamp.low - output.quantization.zero_point, stored_zero(output)
    is_float = (
        bits < 32
        and not isinstance(layer, AveragePool | Gate)
        and float_form_is_exact(layer.sums.magnitude, multiplier, shift, bits, clamps_bits=True)
    )
    if is_float:
        multiplier = rescale.factor.astype(np.float32).view(np.int32)
        low, zero, shift = low + MAGIC_BITS, zero - MAGIC_BITS, np.zeros_like(shift)
    return np.array([multiplier, shift, zero, low, clamp.high - excess(output)]), is_float


def as_sums(bias: Array, is_wide: bool) -> Array:
    """A bias has the type of its sums. One that wraps in 32 bits still gives a total that fits."""
    return bias.astype(np.int64 if is_wide else np.int32)


def folded_bias(layer: Linear) -> Array:
    bias = layer.bias.astype(np.int64)
    if layer.residual is not None and layer.residual_gain is not None:
        bias -= layer.residual_gain.astype(np.int64) * stored_zero(layer.residual)
    return bias
