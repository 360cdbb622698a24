"""How a layer's sums become codes, a table after it included."""

import numpy as np

from bittrue.arith.pieces import ARGUMENT_BITS, LARGEST_ARGUMENT, PIECES
from bittrue.arith.rounding import float_form_is_exact
from bittrue.cpu.kernels.epilogue import MAGIC_BITS, Curve, Epilogue, Scaler
from bittrue.cpu.kernels.kernel import Buffer
from bittrue.cpu.plan.context import Context
from bittrue.cpu.plan.memory import TABLE_OVERREAD
from bittrue.graph import Add, Linear, Multiply, Table, Tensor
from bittrue.graph.operator import INT32

Rescaling = Linear | Add | Multiply | Table


def plan_epilogue(context: Context, layer: Rescaling, accumulator: str) -> Epilogue:
    table = layer if isinstance(layer, Table) else context.take_table(layer)
    last = table or layer
    residual = layer.residual if isinstance(layer, Linear) else None
    gain = layer.residual_gain if isinstance(layer, Linear) else None
    scaler = None if table is layer else _scaler(context, layer, accumulator, table is not None)
    spent = _spent_buffer(context, layer, residual, last.output)
    return Epilogue(
        sink=context.sink(last.output, last.clamp, spent),
        scaler=scaler,
        curve=None if table is None else _curve(context, table, layer, scaler),
        residual=None if residual is None else context.maps[residual],
        residual_gain=None if gain is None else context.table(layer, "residual gain", gain),
    )


def _scaler(
    context: Context, layer: Rescaling, accumulator: str, feeds_table: bool = False
) -> Scaler:
    rescale, sums = layer.rescale, layer.sums.magnitude
    bits = ARGUMENT_BITS if feeds_table else 8 * np.dtype(layer.output.dtype).itemsize
    exact = bits < 32 and float_form_is_exact(
        sums, rescale.multiplier, rescale.shift, bits, feeds_table
    )
    if exact and context.isa.has_fused_multiply_add and accumulator == "int32":
        floats = np.ldexp(rescale.multiplier.astype(np.float64), -rescale.shift).astype(np.float32)
        return Scaler(context.table(rescale, "float", floats), None)
    return context.scaler(rescale)


def _curve(context: Context, table: Table, layer: Rescaling, scaler: Scaler | None) -> Curve:
    """After another layer, its input is never stored, so that layer's clamp happens here."""
    excess = MAGIC_BITS if scaler is not None and scaler.shift is None else 0
    bounds = [np.full(table.output.channels, limit, np.int32) for limit in INT32]
    if layer is not table:
        bounds = [layer.clamp.low, layer.clamp.high]
    low, high = (
        bound.clip(-LARGEST_ARGUMENT, LARGEST_ARGUMENT) + np.int32(excess) for bound in bounds
    )
    shape = np.array([table.width_bits, table.first, table.bend_shift], np.int32)
    starts = np.arange(0, table.slopes.size, PIECES, dtype=np.int32)
    rows = np.pad(starts, (0, TABLE_OVERREAD // 4))  # lanes past the last channel look up too
    return Curve(
        excess=excess,
        low=context.table(table, "least argument", low),
        high=context.table(table, "greatest argument", high),
        shape=context.table(table, "shape", shape),
        coefficients=tuple(
            context.table(table, name, getattr(table, name))
            for name in ("bases", "slopes", "bends")
        ),
        rows=context.table(table, "rows", rows) if len(starts) > 1 else None,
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
