"""The steps of conversions and pools."""

import math
from typing import Any, cast

import numpy as np

from bittrue import graph
from bittrue.cpu.kernels import conversion, pooling
from bittrue.cpu.kernels.kernel import Address, Buffer
from bittrue.cpu.kernels.scaler import DoubleScaler, IntegerScaler
from bittrue.cpu.plan.context import Context, allow_overread, is_free
from bittrue.cpu.plan.memory import FAULTS
from bittrue.graph import Tensor
from bittrue.graph.tensor import planar

UNROLLED_TAPS = 25


def plan_quantize(context: Context, layer: graph.Quantize) -> None:
    context.create(layer.output)
    kernel = conversion.Quantize(
        **_conversion(context, layer.output, layer.input),
        offset=context.table(layer, "offset", layer.offset),
        fault=Address(Buffer(FAULTS), 8 * context.order[layer]),
    )
    context.add(layer, kernel, context.size(layer.input) / 8)


def plan_dequantize(context: Context, layer: graph.Dequantize) -> None:
    kernel = conversion.Dequantize(**_conversion(context, layer.input, layer.output))
    context.add(layer, kernel, context.size(layer.output) / 8)


def _conversion(context: Context, codes: Tensor, floats: Tensor) -> dict[str, Any]:
    following = slice(codes.axis + 1, None)
    return {
        "codes": context.maps[codes],
        "floats": context.floats(floats),
        "planar": any(size != 1 for size in codes.shape[following]),
        "plane_rows": planar(context.shapes[codes][following])[0],
        "scale": context.table(codes, "scale", codes.quantization.scale),
        "zero_point": context.zero_point(codes),
    }


def plan_max_pool(context: Context, layer: graph.MaxPool) -> None:
    unrolled: tuple[int, ...] = ()
    if layer.window is not None and math.prod(layer.window.kernel) <= UNROLLED_TAPS:
        window = layer.window.planar()
        meets_map = all(
            max(pads) < size for pads, size in zip(window.pads, window.kernel, strict=True)
        )
        unrolled = window.kernel if meets_map and window.dilations == (1, 1) else ()
    allow_overread(context.maps[layer.input], 0, 0)
    target = context.create(layer.output)
    kernel = pooling.MaxPool(context.maps[layer.input], _axes(context, layer), target, unrolled)
    context.add(layer, kernel, context.size(layer.input) / 16)


def plan_average_pool(context: Context, layer: graph.AveragePool) -> None:
    sizes = layer.input.shape[2:] if layer.window is None else layer.window.kernel
    largest = math.prod(size or 2**31 for size in sizes) * np.iinfo(layer.input.dtype).max
    allow_overread(context.maps[layer.input], 0, 0)
    kernel = pooling.AveragePool(
        source=context.maps[layer.input],
        axes=_axes(context, layer),
        zero_point=context.zero_point(layer.input),
        accumulator="int32" if largest < 2**31 else "int64",
        count_padding=layer.count_padding,
        scaler=context.constants.once((layer, "mean"), lambda: _mean_scaler(context, layer)),
        sink=context.sink(layer.output, layer.clamp),
    )
    context.add(layer, kernel, context.size(layer.input) / 8)


def _mean_scaler(context: Context, layer: graph.AveragePool) -> IntegerScaler | DoubleScaler:
    """The count of a whole map of fixed size is divided by here, not in each call."""
    rescale = layer.rescale
    if layer.window is None and not is_free(layer):
        count = np.array([layer.count(cast(graph.Shape, layer.input.shape))])
        sums = layer.input.quantization.centred * count
        if double := context.double_scaler(rescale.divided(count), sums):
            return double
    return context.scaler(rescale)


def _axes(context: Context, layer: graph.Pool) -> tuple[pooling.Axis, pooling.Axis]:
    sizes = context.layout.sizes(layer.input)
    if layer.window is None:
        down, across = (pooling.Axis(size, 1, 1, 0, 0) for size in sizes)
    else:
        window = layer.window.planar()
        parts = zip(
            window.kernel, window.strides, window.dilations, window.padding(sizes), strict=True
        )
        down, across = (
            pooling.Axis(kernel, stride, dilation, *pads)
            for kernel, stride, dilation, pads in parts
        )
    return down, across
