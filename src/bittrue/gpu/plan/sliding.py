"""The launches of depthwise convolutions and pools."""

import math

import numpy as np
import triton

from bittrue import graph as g
from bittrue.arith.lanes import Array
from bittrue.gpu.kernels.epilogue import Form, Sink
from bittrue.gpu.kernels.sliding import pool_map, slide
from bittrue.gpu.plan import tiles
from bittrue.gpu.plan.context import STORED_TYPES, Buffer, Context, Launch, Tile, stored_zero
from bittrue.gpu.plan.epilogue import as_sums, folded_bias, plan_sink
from bittrue.gpu.plan.windows import geometry
from bittrue.graph.operator import Rescale


def depthwise(context: Context, layer: g.Convolution) -> None:
    def constants() -> tuple[Array, Array]:
        weights = layer.weights.reshape(layer.groups, -1).T.astype(np.int32)
        bias = folded_bias(layer) - weights.sum(0, np.int64) * stored_zero(layer.input)
        return weights, as_sums(bias, layer.sums.bits > 32)

    weights, bias = context.once((layer, "weights"), constants)
    _slide(context, layer, layer.window, *plan_sink(context, layer), weights, bias)


def max_pool(context: Context, layer: g.MaxPool) -> None:
    sink, form = Sink(context.create(layer.output)), Form(layer.output.channels)
    if layer.window is None:
        _pool_map(context, layer, sink, form, None)
    else:
        _slide(context, layer, layer.window, sink, form, None, None)


def average_pool(context: Context, layer: g.AveragePool) -> None:
    means, variants, bias = context.once(
        (layer, "means"), lambda: _means(layer, context.shapes[layer.input]), shaped=True
    )
    sink, form = plan_sink(context, layer, means)
    if layer.window is None:
        _pool_map(context, layer, sink, form, bias)
    else:
        _slide(context, layer, layer.window, sink, form, None, bias, variants)


def _means(layer: g.AveragePool, shape: g.Shape) -> tuple[list[Rescale], Array | None, Array]:
    """A rescale for each count of taps, each window's one, and the bias."""
    counts, variants = np.unique(layer.counts(shape), return_inverse=True)
    means = [layer.rescale.divided(count) for count in counts[:, None]]
    taps = layer.count(shape)
    is_wide = (layer.input.quantization.centred * taps).bits > 32
    bias = as_sums(stored_zero(layer.input).astype(np.int64) * -taps, is_wide)
    return means, variants.ravel().astype(np.int32) if len(counts) > 1 else None, bias


def _slide(
    context: Context,
    layer: g.Operator,
    window: g.Window,
    sink: Sink,
    form: Form,
    weights: Buffer,
    bias: Buffer,
    variants: Buffer = None,
) -> None:
    def off_map() -> Array:
        kind = STORED_TYPES[layer.input.dtype]
        codes = np.iinfo(kind).min if bias is None else stored_zero(layer.input)
        return np.full(form.channels, codes, kind)

    def tasks(tile: Tile) -> int:
        strips = context.samples * triton.cdiv(height, tile["STRIP"]) * width
        return tiles.run_tasks(strips, form.channels, tile)

    height, width = context.sizes(layer.output)
    steps, maps = geometry(context, window, context.sizes(layer.input))
    source, padding = context.maps[layer.input], context.once((layer, "padding"), off_map)
    arguments = source, padding, weights, bias, variants, sink, maps
    choices = tiles.sliding(maps.pixels, height, form.channels)
    context.launcher(Launch(slide, tasks, arguments, {"STEPS": steps, "FORM": form}, choices))


def _pool_map(context: Context, layer: g.Operator, sink: Sink, form: Form, bias: Buffer) -> None:
    def tasks(tile: Tile) -> int:
        return context.samples * int(triton.cdiv(form.channels, tile["COLUMNS"]))

    pixels = math.prod(context.sizes(layer.input))
    arguments = context.maps[layer.input], bias, sink, context.size(pixels)
    choices = tiles.pooling(context.samples, pixels, form.channels)
    context.launcher(Launch(pool_map, tasks, arguments, {"FORM": form}, choices))
