"""The launches of sums, products, activations, resizing and softmax."""

import math
from typing import NamedTuple

import numpy as np
import triton

from bittrue import graph as g
from bittrue.arith.lanes import Array
from bittrue.gpu.kernels import elementwise
from bittrue.gpu.kernels.softmax import softmax as softmax_kernel
from bittrue.gpu.kernels.windows import Maps
from bittrue.gpu.plan import tiles
from bittrue.gpu.plan.context import Context, Launch, Tile, stored_zero
from bittrue.gpu.plan.epilogue import as_sums, plan_sink
from bittrue.gpu.plan.movement import copy_out
from bittrue.graph.tensor import without

BLOCK_VALUES = 1024


class _Circuit(NamedTuple):
    method: str
    form: str
    register_bits: int
    log2e: int


def add(context: Context, layer: g.Add) -> None:
    multipliers = layer.multipliers.astype(np.int64)
    _combine(context, layer, multipliers, layer.bias - (_zeros(layer) * multipliers).sum(0))


def multiply(context: Context, layer: g.Multiply) -> None:
    _combine(context, layer, _zeros(layer), None)


def activation(context: Context, layer: g.Activation) -> None:
    _combine(context, layer, _zeros(layer), None)


def _zeros(layer: g.Operator) -> Array:
    zeros = [np.broadcast_to(stored_zero(t), layer.output.channels) for t in layer.inputs]
    return np.array(zeros, np.int64)


def _combine(
    context: Context, layer: g.Add | g.Multiply | g.Activation, factors: Array, bias: Array | None
) -> None:
    full, *shapes = (
        without(context.shapes[tensor], tensor.axis) for tensor in (layer.output, *layer.inputs)
    )

    def places(shape: g.Shape) -> Array | None:
        numbers = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
        return None if shape == full else np.broadcast_to(numbers, full)

    def constants() -> tuple[Array, Array | None]:
        return factors.astype(np.int32), None if bias is None else as_sums(bias, is_wide)

    channels, pixels = layer.output.channels, context.pixels(layer.output)
    is_wide = layer.sums.bits > 32
    sink, form = plan_sink(context, layer)
    arguments = (
        tuple(context.maps[tensor] for tensor in layer.inputs),
        context.once((layer, "places"), lambda: tuple(map(places, shapes)), shaped=True),
        tuple(context.size(math.prod(shape)) for shape in shapes),
        *context.once((layer, "factors"), constants),
        *(sink, context.size(math.prod(full)), pixels),
    )
    singles = sum((tensor.channels == 1) << n for n, tensor in enumerate(layer.inputs))

    def tasks(tile: Tile) -> int:
        return tiles.run_tasks(triton.cdiv(pixels, tile["STRIP"]), channels, tile)

    known = {"SINGLES": singles, "WIDE": is_wide, "FORM": form}
    context.launcher(
        Launch(elementwise.combine, tasks, arguments, known, tiles.combining(pixels, channels))
    )


def interpolate(context: Context, layer: g.Interpolate) -> None:
    def neighbours() -> tuple[Array, ...]:
        axes = layer.neighbours(*(context.shapes[tensor] for tensor in layer.inputs))
        tables = [np.zeros((1, 3)), *(np.stack(axis, 1) for axis in axes)]
        return tuple(table.astype(np.int32) for table in tables[-2:])

    pixels = context.pixels(layer.output)
    maps = Maps(*context.sizes(layer.input), *context.sizes(layer.output), 0, 0, pixels)
    context.over_blocks(
        *(elementwise.interpolate, pixels, layer.output.channels, BLOCK_VALUES),
        context.maps[layer.input],
        *context.once((layer, "neighbours"), neighbours, shaped=True),
        *(context.create(layer.output), maps),
    )


def softmax(context: Context, layer: g.Softmax) -> None:
    source, shape = layer.input, context.shapes[layer.input]
    order = [*(axis for axis in range(len(shape)) if axis != source.axis), source.axis]
    spacing = math.prod(shape[axis] for axis in order[order.index(layer.axis) + 1 :])
    length, values = shape[layer.axis], context.samples * math.prod(shape)
    rows = stored_zero(source), layer.rescale.multiplier, layer.rescale.shift
    is_codes = layer.output.codes is not None
    target = context.create(layer.output) if is_codes else context.empty(values, "int32")
    context.launch(
        *(softmax_kernel, values // length, context.maps[source]),
        *(
            context.once((layer, "table"), lambda: np.array(rows, np.int64)),
            target,
            length,
            spacing,
        ),
        CHANNELS=source.channels,
        CIRCUIT=_Circuit(**vars(layer.circuit)),
        BLOCK=min(triton.next_power_of_2(length), BLOCK_VALUES),
    )
    if not is_codes:
        copy_out(context, source, layer.output, target)
