"""The launches of convolutions on tensor cores, Winograd's included."""

from typing import Any

import numpy as np
import triton

from bittrue import graph as g
from bittrue.arith.lanes import Array
from bittrue.gpu.kernels.convolution import PADDING_PIXELS, convolve
from bittrue.gpu.kernels.epilogue import Form, Sink
from bittrue.gpu.kernels.windows import Maps, Steps
from bittrue.gpu.kernels.winograd import transform_input, transform_output
from bittrue.gpu.plan import sliding, tiles
from bittrue.gpu.plan.context import (
    STORED_TYPES,
    WORD_CHANNELS,
    Buffer,
    Context,
    Launch,
    Tile,
    stored_zero,
)
from bittrue.gpu.plan.epilogue import as_sums, folded_bias, plan_sink
from bittrue.gpu.plan.windows import geometry
from bittrue.graph.taps import tile_window

BLOCK_VALUES = 2048


def convolution(context: Context, layer: g.Convolution) -> None:
    if layer.is_depthwise:
        sliding.depthwise(context, layer)
        return
    source, sizes = layer.input, context.sizes(layer.input)
    spare = context.pitch(source) - source.channels
    weights = layer.weights.reshape(
        layer.groups, -1, layer.weights.shape[1], layer.weights[0, 0].size
    )

    def constants() -> tuple[Array, bool, Array, Array]:
        rows, is_wide = _packed(np.pad(weights, ((0, 0), (0, 0), (0, spare), (0, 0))))
        zero = stored_zero(source) - (128 if source.dtype == "uint16" else 0)
        shifts = np.einsum("goit,gi->go", weights, zero.reshape(layer.groups, -1), dtype=np.int64)
        bias = as_sums(folded_bias(layer) - shifts.ravel(), is_wide or layer.sums.bits > 32)
        pixel = np.pad(stored_zero(source), (0, spare)).astype(STORED_TYPES[source.dtype])
        return rows, is_wide, bias, np.tile(pixel, PADDING_PIXELS.value)

    rows, is_wide, bias, padding = context.once((layer, "weights"), constants)
    steps, maps = geometry(context, layer.window, sizes)
    if steps == Steps() and context.sizes(layer.output) == sizes and not (maps.top or maps.left):
        padding, maps = None, _line(maps.pixels)
    sink, form = plan_sink(context, layer)
    arguments = context.maps[source], padding, rows, bias, sink, maps
    _product(context, arguments, steps, layer.groups, weights.shape[2] + spare, is_wide, form)


def _line(pixels: int) -> Maps:
    """For a product that needs no window, and so is compiled once for all sizes."""
    return Maps(1, 1, 1, 1, 0, 0, pixels)


def _packed(weights: Array) -> tuple[Array, bool]:
    """The rows of [group, output, input, tap], and whether they need sums of 64 bits."""
    rows = weights.swapaxes(2, 3).reshape(weights.shape[0] * weights.shape[1], -1)
    # Small tiles saturate where large ones wrap, so no shifted sum may leave 32 bits.
    is_wide = int(np.abs(rows, dtype=np.int16).sum(1, dtype=np.int64).max()) * 128 >= 2**31
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % tiles.LEAST_DEPTH))), is_wide


def _product(
    context: Context,
    arguments: tuple[Any, Any, Buffer, Any, Sink, Maps],
    steps: Steps,
    groups: int,
    inputs: int,
    is_wide: bool,
    form: Form,
) -> None:
    def tasks(tile: Tile) -> int:
        blocks = triton.cdiv(maps.pixels, tile["ROWS"]) * triton.cdiv(outputs, tile["COLUMNS"])
        return groups * int(blocks)

    source, _, rows, _, _, maps = arguments
    outputs, length = form.channels // groups, rows.shape[1]
    constants = {"STEPS": steps, "GROUPS": groups, "INPUTS": inputs, "OUTPUTS": outputs}
    constants |= {"LENGTH": length, "WIDE": is_wide, "FORM": form}
    is_heavy = is_wide or source.itemsize > 1 or inputs % WORD_CHANNELS > 0
    choices = tiles.product(maps.pixels * groups, outputs, length, is_heavy)
    context.launcher(Launch(convolve, tasks, arguments, constants, choices))


def winograd(context: Context, layer: g.Winograd) -> None:
    tile, sizes, source = layer.tile, context.sizes(layer.input), context.maps[layer.input]
    inputs, outputs, span = layer.input.channels, layer.output.channels, tile.span
    taps, positions = map(triton.next_power_of_2, (tile.taps, span**2))
    sets = tile.taps * layer.groups  # of products that share no operand
    into, back, shrink, gain, bias, rows, is_wide = context.once(
        (layer, "weights"),
        lambda: (
            *(_both_axes(tile.input_matrix, taps), _both_axes(tile.output_matrix, positions)),
            *(layer.shrink.astype(np.int32), layer.gain, as_sums(folded_bias(layer), False)),
            *_packed(layer.weights.reshape(sets, -1, inputs // layer.groups, 1)),
        ),
    )
    steps, maps = geometry(context, tile_window(layer.window, sizes, tile), sizes)
    count = maps.pixels
    shrunk = context.empty(count * tile.taps * inputs, "int8")
    context.over_blocks(
        *(transform_input, count, inputs, 4 * BLOCK_VALUES // taps),
        *(source, context.zero_points(layer.input), into, shrink, shrunk, maps),
        STEPS=steps,
        TAPS=tile.taps,
        PADDED_TAPS=taps,
    )
    sums = context.empty(count * tile.taps * outputs, "int32")
    arguments = shrunk, None, rows, None, Sink(sums), _line(count)
    _product(
        context,
        arguments,
        Steps(),
        sets,
        inputs // layer.groups,
        is_wide,
        Form(tile.taps * outputs),
    )
    sink, form = plan_sink(context, layer)
    height, width = context.sizes(layer.output)
    context.over_blocks(
        *(transform_output, count, outputs, BLOCK_VALUES // positions),
        *(sums, gain, back, bias, sink),
        maps._replace(height=height, width=width, top=0, left=0),
        STEPS=Steps(span, span, span, span),
        TAPS=tile.taps,
        POSITIONS=positions,
        FORM=form,
    )


def _both_axes(matrix: Any, results: int) -> Array:
    """[operand, result] of a transform along both axes, padded to so many results."""
    whole = np.kron(matrix, matrix).T.astype(np.int32)
    return np.pad(whole, ((0, 0), (0, results - whole.shape[1])))
