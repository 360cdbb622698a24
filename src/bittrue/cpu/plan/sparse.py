"""The step of a dense layer that skips its zero inputs."""

import math
from functools import partial

from bittrue.cpu.counting import round_up
from bittrue.cpu.kernels.product import LINE
from bittrue.cpu.kernels.sparse import SparseDense
from bittrue.cpu.plan import pack
from bittrue.cpu.plan.context import Context, allow_overread
from bittrue.cpu.plan.epilogue import plan_epilogue
from bittrue.cpu.plan.windows import planned_sizes
from bittrue.graph import Convolution

SPARSE_BYTES = 8 << 20  # fewer weights may come from cache, faster than they can be interleaved


def is_sparse(context: Context, layer: Convolution) -> bool:
    """Whether each of very many weights is used once, on an input that a ReLU may have thinned."""
    source = layer.input
    covers = (
        math.prod(size or 0 for size in source.shape) * len(layer.weights) == layer.weights.size
    )
    once = covers and set(planned_sizes(layer)) == {1} and not context.layout.has_border(source)
    plain = source.dtype == "uint8" and not source.quantization.zero_point.any()
    return once and plain and layer.weights.size >= SPARSE_BYTES


def plan_sparse(context: Context, layer: Convolution) -> None:
    epilogue = plan_epilogue(context, layer)
    allow_overread(epilogue.residual, 0, 0)
    outputs, inputs, *window = layer.weights.shape
    shape = math.prod(window), inputs, round_up(outputs, LINE)
    kernel = SparseDense(
        source=context.maps[layer.input].origin,
        inputs=layer.weights[0].size,
        bias=context.constants.add((layer, "bias"), lambda: pack.folded_bias(layer, None)),
        weights=context.constants.write(
            (layer, "weights"), shape, "int8", partial(pack.write_sparse, layer.weights)
        ),
        epilogue=epilogue,
    )
    context.add(layer, kernel, layer.weights.size / 32, kernel.scratch_bytes)
