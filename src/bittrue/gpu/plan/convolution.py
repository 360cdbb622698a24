"""The launches of convolutions and pools."""

import math
from functools import partial
from typing import Any

import numpy as np
import triton

from bittrue import graph as g
from bittrue.arith.lanes import Array
from bittrue.arith.rounding import mean_multiplier
from bittrue.gpu.kernels import epilogue
from bittrue.gpu.kernels.convolution import WIDEST_BLOCK, convolve
from bittrue.gpu.kernels.epilogue import Curve, Sink
from bittrue.gpu.kernels.sliding import slide
from bittrue.gpu.kernels.windows import Maps, Steps
from bittrue.gpu.kernels.winograd import transform_input, transform_output
from bittrue.gpu.plan.context import Buffer, Context, stored_zero
from bittrue.gpu.plan.epilogue import activation_of, folded_bias, layer_table, plan_sink
from bittrue.graph.taps import tile_window, window_taps

LEAST_DEPTH = 32  # of an int8 product
BLOCK_VALUES = 2048
MANY_TAPS = 32  # of a whole map, which are summed side by side


def _geometry(window: g.Window, sizes: tuple[int, int], samples: int) -> tuple[Steps, Maps]:
    window = window.planar()
    (top, _), (left, _) = window.padding(sizes)
    down, across = window.output_sizes(sizes)
    steps = Steps(*window.kernel, *window.strides, *window.dilations, *(window.spacing or ()))
    return steps, Maps(*sizes, down, across, top, left, samples * down * across)


def convolution(context: Context, layer: g.Convolution) -> None:
    source, sizes = context.maps[layer.input], context.sizes(layer.input)
    sink, curve = plan_sink(context, layer)
    context.pixels(layer.output)
    outputs, inputs = layer.weights.shape[:2]
    if 1 < layer.groups == layer.input.channels == outputs:
        weights, bias = context.once(
            (layer, "weights"), lambda: (layer.weights.reshape(outputs, -1).T, folded_bias(layer))
        )
        _slide(context, layer, layer.window, sink, curve, weights, bias, wide=layer.sums.bits > 32)
        return
    weights = layer.weights.reshape(layer.groups, outputs // layer.groups, inputs, -1)
    border = context.once((layer, "bias"), lambda: _border_bias(layer, sizes), shaped=True)
    geometry = _geometry(layer.window, sizes, context.samples)
    _product(context, layer, source, weights, border, sink, curve, *geometry)


def _border_bias(layer: g.Convolution, sizes: tuple[int, int]) -> tuple[Array, Array | None]:
    """A bias for each set of taps that lie on the map, and each window's set."""
    on_map = np.stack(list(window_taps(np.ones(sizes, bool), layer.window.planar())), -1)
    sets, classes = np.unique(on_map.reshape(-1, on_map.shape[-1]), axis=0, return_inverse=True)
    zero = stored_zero(layer.input) - (128 if layer.input.dtype == "uint16" else 0)
    weights = layer.weights.reshape(layer.groups, -1, layer.weights.shape[1], sets.shape[1])
    by_tap = np.einsum("goit,gi->tgo", weights, zero.reshape(layer.groups, -1), dtype=np.int64)
    bias = folded_bias(layer) - sets.astype(np.int64) @ by_tap.reshape(len(by_tap), -1)
    return bias, classes.ravel().astype(np.int32) if len(sets) > 1 else None


def _product(
    context: Context,
    layer: g.Linear,
    source: Buffer,
    weights: Array,  # [group, output, input, tap]
    bias: tuple[Buffer, Buffer],
    sink: Sink,
    curve: Curve,
    steps: Steps,
    maps: Maps,
) -> None:
    groups, outputs, inputs, _ = weights.shape
    depth = min(max(inputs & -inputs, LEAST_DEPTH), 128)
    pitch = inputs if inputs < LEAST_DEPTH // 2 else inputs + -inputs % depth

    def pack() -> tuple[Array, bool]:
        spare = (0, 0), (0, -outputs % WIDEST_BLOCK.value), (0, 0), (0, pitch - inputs)
        rows = np.pad(weights.swapaxes(2, 3), spare).reshape(groups, outputs + spare[1][1], -1)
        # Small tiles saturate where large ones wrap, so no shifted sum may leave 32 bits.
        wide = int(np.abs(rows, dtype=np.int16).sum(2, dtype=np.int64).max()) * 128 >= 2**31
        return np.pad(rows, ((0, 0), (0, 0), (0, -rows.shape[2] % depth))), wide

    packed, wide = context.once((layer, "weights"), pack)
    context.launch(
        convolve,
        lambda tile: (
            triton.cdiv(maps.pixels, tile["ROWS"]) * groups * triton.cdiv(outputs, tile["COLUMNS"]),
        ),
        *(source, packed, *bias, sink, maps, maps.pixels.bit_length()),
        STEPS=steps,
        GROUPS=groups,
        INPUTS=inputs,
        OUTPUTS=outputs,
        TAP_PITCH=pitch,
        DEPTH=depth,
        WIDE=wide or layer.input.dtype == "uint16",
        CURVE=curve,
    )


def winograd(context: Context, layer: g.Winograd) -> None:
    tile, sizes, source = layer.tile, context.sizes(layer.input), context.maps[layer.input]
    inputs, outputs, span = layer.input.channels, layer.output.channels, tile.span
    context.pixels(layer.output)
    taps, positions = map(triton.next_power_of_2, (tile.taps, span**2))
    into, back, shrink, gain, bias = context.once(
        (layer, "transforms"),
        lambda: (
            *(
                _both_axes(m, n)
                for m, n in ((tile.input_matrix, taps), (tile.output_matrix, positions))
            ),
            *(layer.shrink.astype(np.int32), layer.gain, folded_bias(layer)),
        ),
    )
    steps, maps = _geometry(tile_window(layer.window, sizes, tile), sizes, context.samples)
    tiles = maps.pixels
    shrunk = context.empty(tiles * tile.taps * inputs, "int8")
    context.over_blocks(
        *(transform_input, tiles, inputs, 4 * BLOCK_VALUES // taps),
        *(source, context.zero_points(layer.input), into, shrink, shrunk, maps),
        STEPS=steps,
        TAPS=tile.taps,
        PADDED_TAPS=taps,
    )
    sums = Sink(context.empty(tiles * tile.taps * outputs, "int32"), None, None, None)
    line = _geometry(g.Window(), (1, 1), tiles)
    _product(context, layer, shrunk, layer.weights[..., None], (None, None), sums, Curve(), *line)
    sink, curve = plan_sink(context, layer)
    height, width = context.sizes(layer.output)
    context.over_blocks(
        *(transform_output, tiles, outputs, BLOCK_VALUES // positions),
        *(sums.output, gain, back, bias, sink),
        maps._replace(height=height, width=width, top=0, left=0),
        STEPS=Steps(span, span, span, span),
        TAPS=tile.taps,
        POSITIONS=positions,
        CURVE=curve,
    )


def _both_axes(matrix: Any, results: int) -> Array:
    """[operand, result] of a transform along both axes, padded to so many results."""
    whole = np.kron(matrix, matrix).T.astype(np.int32)
    return np.pad(whole, ((0, 0), (0, results - whole.shape[1])))


def max_pool(context: Context, layer: g.MaxPool) -> None:
    sink = Sink(context.create(layer.output), None, None, None)
    _slide(context, layer, layer.window, sink, Curve())


def average_pool(context: Context, layer: g.AveragePool) -> None:
    sink, curve = plan_sink(context, layer)
    tables, variants = context.once((layer, "means"), partial(_means, context, layer), shaped=True)
    bias = context.once((layer, "bias"), lambda: np.zeros(layer.output.channels, np.int64))
    wide = (layer.input.quantization.centred * layer.count(context.shapes[layer.input])).bits > 32
    _slide(
        context, layer, layer.window, sink._replace(table=tables), curve, None, bias, variants, wide
    )


def _means(context: Context, layer: g.AveragePool) -> tuple[Array, Array | None]:
    """A table for each count of taps, and each window's."""
    counts, variants = np.unique(layer.counts(context.shapes[layer.input]), return_inverse=True)
    tables = np.stack([layer_table(layer, activation_of(context, layer))] * len(counts))
    stored = layer.rescale.multiplier.astype(np.int64), layer.rescale.shift.astype(np.int64)
    multiplier, shift = mean_multiplier(*stored, counts[:, None])
    tables[:, epilogue.MULTIPLIER.value], tables[:, epilogue.SHIFT.value] = multiplier, shift
    return tables, variants.ravel().astype(np.int32) if len(counts) > 1 else None


def _slide(
    context: Context,
    layer: g.Operator,
    window: g.Window | None,
    sink: Sink,
    curve: Curve,
    weights: Buffer = None,
    bias: Buffer = None,
    variants: Buffer = None,
    wide: bool = False,
) -> None:
    sizes, pixels = context.sizes(layer.input), context.pixels(layer.output)
    steps, maps, kernel = Steps(), Maps(*sizes, 1, 1, 0, 0, pixels), sizes
    if window is not None:
        steps, maps = _geometry(window, sizes, context.samples)
        kernel = steps.down, steps.across
    together = MANY_TAPS if window is None else 1
    zero_points = None if bias is None else context.zero_points(layer.input)
    context.over_blocks(
        *(slide, pixels, layer.output.channels, BLOCK_VALUES // together),
        *(context.maps[layer.input], zero_points, weights, bias, variants, sink, maps),
        *(math.prod(kernel), kernel[1]),
        STEPS=steps,
        WIDE=wide,
        CURVE=curve,
        TOGETHER=together,
    )
