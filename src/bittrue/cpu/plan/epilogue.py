"""How a layer's sums become codes, an activation after it included."""

from dataclasses import replace

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import ARGUMENT_BITS, LARGEST_ARGUMENT, PIECES, WORD, gate_ramp
from bittrue.arith.rounding import MAGIC_BITS, float_form_is_exact
from bittrue.cpu.kernels import activations
from bittrue.cpu.kernels.activations import Curve
from bittrue.cpu.kernels.epilogue import Epilogue, Sink
from bittrue.cpu.kernels.kernel import Buffer, Map
from bittrue.cpu.kernels.scaler import FloatScaler, Scaler
from bittrue.cpu.plan.context import Context
from bittrue.cpu.plan.memory import TABLE_OVERREAD
from bittrue.graph import Activation, Add, Gate, Linear, Multiply, Rescale, Table, Tensor
from bittrue.graph.operator import INT32

Rescaling = Linear | Add | Multiply | Activation


def plan_epilogue(context: Context, layer: Rescaling) -> Epilogue:
    activation = layer if isinstance(layer, Activation) else context.take_activation(layer)
    last = activation or layer
    residual = layer.residual if isinstance(layer, Linear) else None
    gain = layer.residual_gain if isinstance(layer, Linear) else None
    scaler, curve = context.constants.once(
        (layer, "rescale"), lambda: _stages(context, layer, activation)
    )
    spent = _spent_buffer(context, layer, residual, last.output)
    return Epilogue(
        sink=context.sink(
            last.output, last.clamp, context.create(context.stored_output(layer), spent)
        ),
        scaler=scaler,
        curve=curve,
        residual=None if residual is None else context.maps[residual],
        residual_gain=None if gain is None else context.table(layer, "residual gain", gain),
    )


def unstored_epilogue(context: Context, layer: Linear) -> Epilogue:
    """For codes that stay inside a kernel, which clamps them itself."""
    activation = context.take_activation(layer)
    output = (activation or layer).output
    target = Map.dense(output.dtype, output.channels, context.layout.sizes(output), None)
    sink = Sink(target, context.zero_point(output), None, None)
    return Epilogue(sink, *_stages(context, layer, activation), None, None)


def _stages(
    context: Context, layer: Rescaling, activation: Activation | None
) -> tuple[Scaler | None, Curve | activations.Gate | None]:
    scaler = None if activation is layer else _scaler(context, layer, activation)
    if isinstance(activation, Table):
        return scaler, _curve(context, activation, layer, scaler)
    return scaler, None if activation is None else _gate(context, activation, layer)


def _scaler(context: Context, layer: Rescaling, reader: Activation | None = None) -> Scaler:
    bits = 8 * np.dtype(layer.output.dtype).itemsize
    if reader is not None:
        bits = ARGUMENT_BITS if isinstance(reader, Table) else 16
    scaler = fastest_scaler(context, layer.rescale, layer.sums, bits)
    if isinstance(scaler, FloatScaler) and isinstance(reader, Table):  # which clamps first
        return replace(scaler, may_turn_negative=False)
    if isinstance(scaler, FloatScaler) and reader is None and context.isa.lanes == 16:
        return replace(scaler, in_low_word=_fits_low_word(layer))
    return scaler


def _fits_low_word(layer: Rescaling) -> bool:
    """Whether its codes are bytes with no zero point, and no result can leave 16 bits."""
    if isinstance(layer, Activation):
        return False
    codes, reach = layer.output.quantization, layer.sums.magnitude * layer.rescale.factor
    return codes.dtype == "uint8" and not codes.zero_point.any() and bool(reach.max() <= WORD[1])


def fastest_scaler(context: Context, rescale: Rescale, sums: Interval, bits: int) -> Scaler:
    """For results that saturate at so many bits."""
    if bits < 32 and sums.bits <= 32 and context.isa.has_fused_multiply_add:
        for clamps in (False, True):
            if float_form_is_exact(sums.magnitude, rescale.multiplier, rescale.shift, bits, clamps):
                table = context.table(rescale, "float", rescale.factor.astype(np.float32))
                return FloatScaler(table, clamps)
    return context.double_scaler(rescale, sums) or context.scaler(rescale)


def _gate(context: Context, gate: Gate, layer: Rescaling) -> activations.Gate:
    bounds = () if layer is gate else (layer.clamp.low, layer.clamp.high)
    binds = bounds and (bounds[0].max() > WORD[0] or bounds[1].min() < WORD[1])
    ends, factor = _gate_factor(context, gate)
    return activations.Gate(
        limits=tuple(context.table(gate, f"limit {n}", b) for n, b in enumerate(bounds) if binds),
        shrink=context.table(gate, "shrink", gate.shrink.astype(np.int32)),
        domain=context.table(gate, "domain", ends.astype(np.int16)),
        factor=factor,
        divisor=context.table(gate, "divisor", np.int32(1) << (31 - gate.shift)),
        is_wide=gate.output.dtype == "uint16",
    )


def _gate_factor(
    context: Context, gate: Gate
) -> tuple[Array, activations.GatePieces | activations.Ramp]:
    """With the ends of its domain."""
    if ramp := gate_ramp(gate.width_bits, gate.first, gate.bases, gate.slopes, gate.bends):
        ends, line = np.split(np.array(ramp), 2)
        return ends, activations.Ramp(context.table(gate, "line", line.astype(np.int16)))
    coefficients = tuple(
        context.table(gate, name, context.isa.pack_words(np.roll(getattr(gate, name), gate.first)))
        for name in ("bases", "slopes", "bends")[: 2 + bool(gate.bends.any())]
    )
    ends = np.array([gate.first, gate.first + PIECES]) * 2**gate.width_bits - [0, 1]
    return ends, activations.GatePieces(gate.width_bits, coefficients)


def _curve(context: Context, table: Table, layer: Rescaling, scaler: Scaler | None) -> Curve:
    """After another layer, its input is never stored, so that layer's clamp happens here."""
    excess = MAGIC_BITS if isinstance(scaler, FloatScaler) else 0
    bounds = [np.full(table.output.channels, limit, np.int32) for limit in INT32]
    if layer is not table:
        bounds = [layer.clamp.low, layer.clamp.high]
    low, high = (
        bound.clip(-LARGEST_ARGUMENT, LARGEST_ARGUMENT) + np.int32(excess) for bound in bounds
    )
    return Curve(
        excess=excess,
        low=context.table(table, "least argument", low),
        high=context.table(table, "greatest argument", high),
        pieces=_hinge(context, table) or _parabolas(context, table),
        scaler=_scaler(context, table),
    )


def _hinge(context: Context, table: Table) -> activations.Hinge | None:
    """If piece 0 is as all below zero, and the last as all others."""
    is_below = table.first + np.arange(PIECES) < 0
    slopes = np.where(is_below, table.slopes[:, :1], table.slopes[:, -1:])
    if (
        table.bends.any()
        or (table.bases != table.bases[:, :1]).any()
        or (slopes != table.slopes).any()
    ):
        return None
    columns = {"base": table.bases[:, 0], "below": slopes[:, 0], "above": slopes[:, -1]}
    base, *sides = (
        context.table(table, name, np.broadcast_to(column, table.output.channels))
        for name, column in columns.items()
    )
    return activations.Hinge(base, tuple(sides))


def _parabolas(context: Context, table: Table) -> activations.Parabolas:
    shape = np.array([table.width_bits, table.first, table.bend_shift], np.int32)
    starts = np.arange(0, table.slopes.size, PIECES, dtype=np.int32)
    rows = np.pad(starts, (0, TABLE_OVERREAD // 4))  # lanes past the last channel look up too
    return activations.Parabolas(
        shape=context.table(table, "shape", shape),
        coefficients=tuple(
            context.table(table, name, getattr(table, name))
            for name in ("bases", "slopes", "bends")
        ),
        rows=context.table(table, "rows", rows) if len(starts) > 1 else None,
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
