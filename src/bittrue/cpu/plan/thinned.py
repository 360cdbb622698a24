"""Which direct layers may skip the zeros that a ReLU leaves. Deep layers have the most."""

import math

from bittrue.cpu.isa import DEPTH
from bittrue.cpu.kernels.direct import Direct
from bittrue.cpu.kernels.thinned import SLICE, Thinned
from bittrue.cpu.plan.context import Context
from bittrue.cpu.plan.filters import Filter

VECTORS = 8  # of sums: enough that no product waits for the one before it
LEAST_PIXELS, MOST_PIXELS = 16, 1024
BAND_PIXELS = 256
TASKS_A_THREAD = 2


def plan(context: Context, part: Filter, dense: Direct) -> Thinned | None:
    layer, isa = part.layer, context.isa
    if context.graph.has_free_sizes or part.phase or isa.is_microcontroller:
        return None
    height, width = part.epilogue.sink.map.sizes
    suits = (
        (layer.groups, part.source.dtype) == (1, "uint8")
        and not layer.input.quantization.zero_point.any()
        and layer.input.channels >= SLICE
        and layer.input.channels % DEPTH == 0
        and layer.output.channels >= VECTORS * isa.lanes
        and LEAST_PIXELS <= height * width <= MOST_PIXELS
    )
    if not suits:
        return None
    parts = math.ceil(VECTORS / dense.blocking.vectors)
    blocks = math.ceil(layer.output.channels / (parts * dense.blocking.vectors * isa.lanes))
    bands = max(height * width / BAND_PIXELS, TASKS_A_THREAD * context.threads / blocks)
    return Thinned(
        dense=dense,
        codes=context.maps[layer.input],
        source=part.source,
        bias=part.bias(context),
        kernel=part.weights.shape[2:],
        parts=parts,
        band=math.ceil(height / math.ceil(bands)),
        epilogue=part.epilogue,
    )
