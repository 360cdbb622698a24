"""The steps of sums, products and tables."""

import math
from dataclasses import replace

import numpy as np

from bittrue.cpu.kernels import elementwise
from bittrue.cpu.kernels.epilogue import Epilogue
from bittrue.cpu.kernels.kernel import Map
from bittrue.cpu.plan import pack
from bittrue.cpu.plan.context import Context, allow_overread
from bittrue.cpu.plan.epilogue import plan_epilogue
from bittrue.cpu.plan.gather import expand
from bittrue.graph import Activation, Add, Multiply, Operator, Tensor
from bittrue.graph.tensor import without

TOGETHER = 4  # pixels


def plan_add(context: Context, layer: Add) -> None:
    accumulator = pack.accumulator(layer)
    zeros = np.array([_zero_points(layer, tensor) for tensor in layer.inputs], np.int64)
    bias = (layer.bias - (zeros * layer.multipliers).sum(0)).astype(accumulator)
    sources, epilogue = _operands(context, layer)
    multipliers = (
        context.table(layer, f"multiplier {n}", m) for n, m in enumerate(layer.multipliers)
    )
    kernel = elementwise.WeightedSum(
        sources,
        accumulator,
        _together(context, layer),
        epilogue,
        tuple(multipliers),
        context.table(layer, "bias", bias),
    )
    context.add(layer, kernel, context.size(layer.output) / 4)


def plan_product(context: Context, layer: Multiply | Activation) -> None:
    accumulator = pack.accumulator(layer)
    sources, epilogue = _operands(context, layer)
    zeros = (
        context.table(layer, f"zero point {n}", _zero_points(layer, t))
        for n, t in enumerate(layer.inputs)
    )
    context.add(
        layer,
        elementwise.Product(
            sources, accumulator, _together(context, layer), epilogue, tuple(zeros)
        ),
        context.size(layer.output) / 4,
    )


def _together(context: Context, layer: Operator) -> int:
    """Where code must be small, only enough pixels to fill a register of bytes."""
    if context.graph.has_free_sizes or context.isa.is_microcontroller:
        return max(TOGETHER // math.ceil(layer.output.channels / context.isa.lanes), 1)
    return min(math.prod(context.layout.sizes(layer.output)), TOGETHER)


def _zero_points(layer: Operator, tensor: Tensor) -> np.ndarray:
    return np.broadcast_to(tensor.quantization.zero_point, layer.output.channels)


def _operands(
    context: Context, layer: Add | Multiply | Activation
) -> tuple[tuple[Map, ...], Epilogue]:
    sources = tuple(_repeated(context, layer, tensor) for tensor in layer.inputs)
    for source in sources:
        allow_overread(source, 0, TOGETHER)
    epilogue = plan_epilogue(context, layer)
    maps, width = (*sources, epilogue.sink.map), epilogue.sink.map.width
    if context.graph.has_free_sizes or any(each.pitch != width * each.pixel for each in maps):
        return sources, epilogue
    return sources, epilogue.on(Map.in_one_row)


def _repeated(context: Context, layer: Operator, tensor: Tensor) -> Map:
    """An input's map as seen from each of the output's pixels."""
    mine, full = (without(t.shape, t.axis) for t in (tensor, layer.output))
    repeats = [a == 1 for a, b in zip(mine[:-1], full[:-1], strict=True) if b != 1]
    if len(set(repeats)) > 1:  # no one pitch walks such rows
        return expand(context, layer, tensor)
    stored = context.maps[tensor]
    return replace(
        stored,
        pitch=0 if any(repeats) else stored.pitch,
        pixel=0 if mine[-1:] == (1,) else stored.pixel,
    )
