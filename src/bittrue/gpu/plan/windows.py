"""A window's place on a map, as kernels take it."""

from bittrue.gpu.kernels.windows import Maps, Steps
from bittrue.gpu.plan.context import Context
from bittrue.graph import Window


def geometry(context: Context, window: Window, sizes: tuple[int, int]) -> tuple[Steps, Maps]:
    window = window.planar()
    (top, _), (left, _) = window.padding(sizes)
    down, across = window.output_sizes(sizes)
    steps = Steps(*window.kernel, *window.strides, *window.dilations, *(window.spacing or ()))
    one_sample = map(context.size, (*sizes, down, across, top, left))
    return steps, Maps._make((*one_sample, context.samples * down * across))
