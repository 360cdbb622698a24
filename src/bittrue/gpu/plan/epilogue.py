"""The constants with which a layer's sums become codes, an activation after it included."""

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.arith.pieces import PIECES
from bittrue.gpu.kernels import epilogue
from bittrue.gpu.kernels.epilogue import Curve, Sink
from bittrue.gpu.plan.context import Context, excess, stored_zero
from bittrue.graph import Activation, Add, AveragePool, Gate, Linear, Multiply, Table
from bittrue.graph.operator import INT32

Rescaling = Linear | Add | Multiply | AveragePool | Activation


def plan_sink(context: Context, layer: Rescaling) -> tuple[Sink, Curve]:
    activation = activation_of(context, layer)
    table = context.once((layer, "table"), lambda: layer_table(layer, activation))
    pieces, curve = None, Curve()
    if activation is not None:
        parts = activation.bases, activation.slopes, activation.bends
        pieces = context.once((activation, "pieces"), lambda: np.stack(parts, -2).astype(np.int32))
        curve = Curve("gate", activation.width_bits, activation.first)
    if isinstance(activation, Table):
        step = 3 * PIECES * (len(activation.bases) > 1)
        curve = curve._replace(kind="table", bend_shift=activation.bend_shift, channel_step=step)
    residual = layer.residual if isinstance(layer, Linear) else None
    output = context.create((activation or layer).output)
    return Sink(output, table, pieces, residual and context.maps[residual]), curve


def activation_of(context: Context, layer: Rescaling) -> Activation | None:
    return layer if isinstance(layer, Activation) else context.graph.sole_activation(layer)


def layer_table(layer: Rescaling, activation: Activation | None) -> Array:
    table, stage = (
        np.zeros((epilogue.ROWS.value, layer.output.channels), np.int32),
        epilogue.STAGE_ROWS.value,
    )
    # An activation by itself follows a stage that changes nothing.
    table[:stage] = np.array([2, 1, 0, *INT32])[:, None] if layer is activation else _stage(layer)
    if activation is not None:
        table[stage : 2 * stage] = _stage(activation)
    if isinstance(activation, Gate):
        table[epilogue.SHRINK.value] = activation.shrink
    if isinstance(layer, Linear) and layer.residual_gain is not None:
        table[epilogue.RESIDUAL_GAIN.value] = layer.residual_gain
    return table


def _stage(layer: Rescaling) -> list[Array]:
    low, high = (bound - excess(layer.output) for bound in (layer.clamp.low, layer.clamp.high))
    return [layer.rescale.multiplier, layer.rescale.shift, stored_zero(layer.output), low, high]


def folded_bias(layer: Linear) -> Array:
    bias = layer.bias.astype(np.int64)
    if layer.residual is not None and layer.residual_gain is not None:
        bias -= layer.residual_gain.astype(np.int64) * stored_zero(layer.residual)
    return bias
