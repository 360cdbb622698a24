"""How a layer's sums become codes, a table after it included."""

import numpy as np

from bittrue.arith.rounding import float_form_is_exact
from bittrue.cpu.kernels.epilogue import Curve, Epilogue, Scaler
from bittrue.cpu.kernels.kernel import Buffer
from bittrue.cpu.plan.context import Context
from bittrue.graph import Add, Linear, Multiply, Table, Tensor

Rescaling = Linear | Add | Multiply | Table


def plan_epilogue(context: Context, layer: Rescaling, accumulator: str) -> Epilogue:
    table = layer if isinstance(layer, Table) else context.take_table(layer)
    last = table or layer
    residual = layer.residual if isinstance(layer, Linear) else None
    gain = layer.residual_gain if isinstance(layer, Linear) else None
    return Epilogue(
        sink=context.sink(
            last.output, last.clamp, _spent_buffer(context, layer, residual, last.output)
        ),
        scaler=None if table is layer else _scaler(context, layer, accumulator),
        curve=None if table is None else _curve(context, table, None if table is layer else layer),
        residual=None if residual is None else context.maps[residual],
        residual_gain=None if gain is None else context.table(layer, "residual gain", gain),
    )


def _scaler(context: Context, layer: Rescaling, accumulator: str) -> Scaler:
    rescale, sums = layer.rescale, layer.sums
    bits = 8 * np.dtype(layer.output.dtype).itemsize
    if (
        context.isa.has_fused_multiply_add
        and accumulator == "int32"
        and float_form_is_exact(sums.magnitude, rescale.multiplier, rescale.shift, bits)
        and bits < 32
    ):
        floats = np.ldexp(rescale.multiplier.astype(np.float64), -rescale.shift).astype(np.float32)
        return Scaler(context.table(rescale, "float", floats), None)
    return context.scaler(rescale)


def _curve(context: Context, table: Table, producer: Rescaling | None) -> Curve:
    """With a producer, the table's input is never stored, so its clamp happens here."""
    low = high = None
    if producer is not None:
        zero = table.input.quantization.zero_point
        low, high = (
            context.table(table, name, getattr(producer.clamp, name) - zero)
            for name in ("low", "high")
        )
    return Curve(
        low=low,
        high=high,
        shape=context.table(table, "shape", np.array([table.width_bits, table.first], np.int32)),
        slopes=context.table(table, "slopes", table.slopes),
        bases=context.table(table, "bases", table.bases),
        per_channel=len(table.slopes) > 1,
        channels=table.output.channels,
        scaler=_scaler(context, table, "int32"),
    )


def _spent_buffer(
    context: Context, layer: Rescaling, residual: Tensor | None, output: Tensor
) -> Buffer | None:
    """The residual's buffer, if the output can replace it code for code while it is in cache."""
    borders = context.layout.borders
    if residual is None or (residual.dtype, borders.get(residual)) != (
        output.dtype,
        borders.get(output),
    ):
        return None
    buffer: Buffer = context.maps[residual].origin.buffer
    is_input = context.maps[layer.input].origin.buffer is buffer
    return None if is_input or context.needed_until[buffer] > context.order[layer] else buffer
