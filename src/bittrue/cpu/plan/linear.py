"""The steps of direct and Winograd convolutions."""

import math
from dataclasses import replace

import numpy as np

from bittrue.arith.rounding import float_form_is_exact
from bittrue.cpu.isa import DEPTH
from bittrue.cpu.kernels import direct, winograd
from bittrue.cpu.kernels.epilogue import Epilogue
from bittrue.cpu.kernels.kernel import Buffer, Map
from bittrue.cpu.kernels.product import LINE
from bittrue.cpu.plan import pack, tiling
from bittrue.cpu.plan.context import Context, is_free
from bittrue.cpu.plan.layout import planar, window_border
from bittrue.graph import Convolution, Linear, Winograd


def plan_convolution(context: Context, layer: Convolution) -> None:
    isa, window, outputs = context.isa, layer.window.planar(), layer.output.channels
    source, epilogue = _source(context, layer), _epilogue(context, layer)
    (height, width), planned = context.layout.sizes(layer.output), _planned_sizes(layer)
    if window.kernel == window.strides == (1, 1) and not _has_border(context, layer):
        source, epilogue = _one_row(source), _one_row_epilogue(epilogue)
        height, width, planned = 1, height * width, (1, math.prod(planned))
    across = 1 if window.dilations[1] == 1 else window.kernel[1]
    steps = math.ceil(window.kernel[1] // across * source.pixel / DEPTH)
    runs = direct.Runs(window.kernel[0], across, steps, window.dilations, window.strides)
    tile = tiling.register_tile(isa, planned[1], outputs, runs.all_steps, source.itemsize)
    _allow_overread(source, 0, tile.rows * window.strides[1])
    _allow_overread(epilogue.residual, 0, tile.rows)

    blocks = math.ceil(outputs * source.itemsize / (tile.vectors * isa.lanes))
    block_bytes = runs.all_steps * tile.vectors * isa.lanes * DEPTH
    strips, map_bytes = (
        height * math.ceil(width / tile.rows),
        sum(map(context.size, layer.inputs + layer.outputs)),
    )
    chunk = tiling.direct_chunk(strips, blocks, map_bytes, blocks * block_bytes, context.threads)
    kernel = direct.Direct(
        source=source,
        bias=context.constants.add((layer, "bias"), lambda: pack.folded_bias(layer)),
        weights=context.constants.add(
            (layer, "weights"), lambda: pack.direct_weights(layer, isa, runs, tile.vectors)
        ),
        runs=runs,
        blocking=tiling.blocking(isa, tile, chunk, is_free(layer), min(block_bytes, 256 << 10)),
        chunk=chunk,
        epilogue=epilogue,
    )
    context.add(layer, kernel, tile.cycles * height * width / planned[1])


def plan_winograd(context: Context, layer: Winograd) -> None:
    isa, inputs, outputs, span = (
        context.isa,
        layer.input.channels,
        layer.output.channels,
        layer.tile.span,
    )
    source, epilogue = _source(context, layer), _epilogue(context, layer)
    _allow_overread(source, 0, 0)
    _allow_overread(epilogue.residual, span, span)
    tiles = math.prod(math.ceil(size / span) for size in _planned_sizes(layer))
    tile = tiling.register_tile(isa, tiles, outputs, math.ceil(inputs / DEPTH))
    group = tiling.winograd_group(layer.tile, tiles, tile.rows, inputs, outputs)
    staging = winograd.Staging.of(isa, layer.tile, inputs, group, tile.vectors)
    kernel = winograd.Winograd(
        source=source,
        zero_point=context.table(
            layer, "zero point", layer.input.quantization.zero_point.astype(np.int16)
        ),
        shrink=context.constants.add((layer, "shrink"), lambda: pack.shrink_table(layer, isa)),
        bias=context.constants.add((layer, "bias"), lambda: pack.folded_bias(layer)),
        weights=context.constants.add(
            (layer, "weights"), lambda: pack.winograd_weights(layer, isa, tile.vectors)
        ),
        tile=layer.tile,
        blocking=tiling.blocking(isa, tile, group // tile.rows, False, 0),
        staging=staging,
        epilogue=epilogue,
    )
    context.add(layer, kernel, tile.cycles * layer.tile.taps, staging.size)


def _planned_sizes(layer: Linear) -> tuple[int, ...]:
    """The output's height and width as the code is tuned for them."""
    shape, axis = layer.output.shape, layer.output.axis
    return planar(tuple(size or tiling.FREE_SIDE for n, size in enumerate(shape) if n != axis))


def _source(context: Context, layer: Linear) -> Map:
    stored, border = context.maps[layer.input], window_border(layer, context.shapes[layer.input])
    return replace(stored, origin=stored.at(-border.top, -border.left))


def _epilogue(context: Context, layer: Linear) -> Epilogue:
    rescale, output = layer.rescale, layer.output
    bits = 8 * np.dtype(output.dtype).itemsize
    in_float = (
        context.isa.has_fused_multiply_add
        and layer.accumulator_bits == 32
        and bits < 32
        and float_form_is_exact(layer.sums.magnitude, rescale.multiplier, rescale.shift, bits)
    )
    floats = np.ldexp(rescale.multiplier.astype(np.float64), -rescale.shift).astype(np.float32)
    gain = layer.residual_gain
    return Epilogue(
        sink=context.sink(output, layer.clamp, _spent_residual(context, layer)),
        scaler=None if in_float else context.scaler(rescale),
        float_multiplier=context.table(rescale, "float", floats) if in_float else None,
        residual=None if layer.residual is None else context.maps[layer.residual],
        residual_gain=None if gain is None else context.table(layer, "residual gain", gain),
    )


def _spent_residual(context: Context, layer: Linear) -> Buffer | None:
    """The residual's buffer, if the output can replace it code for code while it is in cache."""
    residual, borders = layer.residual, context.layout.borders
    if residual is None or (residual.dtype, borders.get(residual)) != (
        layer.output.dtype,
        borders.get(layer.output),
    ):
        return None
    buffer: Buffer = context.maps[residual].origin.buffer
    later = context.graph.operators[context.graph.operators.index(layer) + 1 :]
    needed = (layer.input, *context.graph.outputs, *(t for other in later for t in other.inputs))
    shared = any(t in context.maps and context.maps[t].origin.buffer is buffer for t in needed)
    return None if shared else buffer


def _has_border(context: Context, layer: Linear) -> bool:
    return any(tensor in context.layout.borders for tensor in layer.inputs + layer.outputs)


def _one_row(stored: Map) -> Map:
    return replace(stored, height=1, width=stored.height * stored.width)


def _one_row_epilogue(epilogue: Epilogue) -> Epilogue:
    residual = None if epilogue.residual is None else _one_row(epilogue.residual)
    return replace(
        epilogue, sink=replace(epilogue.sink, map=_one_row(epilogue.sink.map)), residual=residual
    )


def _allow_overread(stored: Map | None, rows: int, pixels: int) -> None:
    """Register tiles are computed whole, also where they overhang the map."""
    if stored is not None:
        buffer = stored.origin.buffer
        buffer.overread = max(buffer.overread, rows * stored.pitch + pixels * stored.pixel + LINE)
