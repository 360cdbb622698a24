"""The steps of conversions and pools."""

import math
from typing import Any, cast

import numpy as np

from bittrue import graph
from bittrue.cpu.kernels import conversion, pooling
from bittrue.cpu.kernels.axis import Axis
from bittrue.cpu.kernels.epilogue import Epilogue
from bittrue.cpu.kernels.kernel import Address, Buffer
from bittrue.cpu.kernels.scaler import Scaler
from bittrue.cpu.plan.context import Context, allow_overread, is_free
from bittrue.cpu.plan.epilogue import fastest_scaler
from bittrue.cpu.plan.memory import FAULTS
from bittrue.graph import Tensor
from bittrue.graph.tensor import planar

FEW_TAPS = 25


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
    if layer.window is not None and math.prod(layer.window.kernel) <= FEW_TAPS:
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
    counts = _counts(layer)
    scaler = context.constants.once((layer, "mean"), lambda: _mean_scaler(context, layer, counts))
    allow_overread(context.maps[layer.input], 0, 0)
    sink = context.sink(layer.output, layer.clamp, context.create(layer.output))
    kernel = pooling.AveragePool(
        source=context.maps[layer.input],
        axes=_axes(context, layer),
        zero_point=context.zero_point(layer.input),
        accumulator=_accumulator(layer.input, sizes),
        row_accumulator=_accumulator(layer.input, sizes[-1:]),
        count_padding=layer.count_padding,
        least_count=counts[0] if counts else None,
        epilogue=Epilogue(sink, scaler, None, None, None),
    )
    context.add(layer, kernel, context.size(layer.input) / 8)


def _accumulator(source: Tensor, sizes: tuple[int | None, ...]) -> str:
    largest = math.prod(size or 2**31 for size in sizes) * np.iinfo(source.dtype).max
    return "int16" if largest < 2**16 else "int32" if largest < 2**31 else "int64"


def _counts(layer: graph.AveragePool) -> range:
    """All that a sum may be divided by, if they are few and the same at every size."""
    window = layer.window
    if window is None and is_free(layer):
        return range(0)
    most = layer.count(cast(graph.Shape, layer.input.shape))
    is_whole = window is None or (
        not window.ceil_mode
        and (layer.count_padding or not any((window.same, *map(any, window.pads))))
    )
    if is_whole:
        return range(most, most + 1)
    return range(1, most + 1) if most <= FEW_TAPS else range(0)


def _mean_scaler(context: Context, layer: graph.AveragePool, counts: range) -> Scaler:
    if not counts:
        return context.scaler(layer.rescale)
    column = np.array(counts)[:, None]
    means, sums = layer.rescale.divided(column), layer.input.quantization.centred * counts[-1]
    tables = graph.Rescale(*(table.astype(np.int32) for table in (means.multiplier, means.shift)))
    return fastest_scaler(context, tables, sums, 8 * np.dtype(layer.output.dtype).itemsize)


def _axes(context: Context, layer: graph.Pool) -> tuple[Axis, Axis]:
    sizes = context.layout.sizes(layer.input)
    if layer.window is None:
        down, across = (Axis(size, 1, 1, 0, 0) for size in sizes)
    else:
        window = layer.window.planar()
        parts = zip(
            window.kernel, window.strides, window.dilations, window.padding(sizes), strict=True
        )
        down, across = (
            Axis(kernel, stride, dilation, *pads) for kernel, stride, dilation, pads in parts
        )
    return down, across
