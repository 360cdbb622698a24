"""The step of a Winograd layer."""

import math

from bittrue.cpu.kernels import winograd
from bittrue.cpu.plan import pack, tiling
from bittrue.cpu.plan.context import Context, allow_overread
from bittrue.cpu.plan.epilogue import plan_epilogue
from bittrue.cpu.plan.windows import planned_sizes, windows
from bittrue.graph import Graph, MaxPool, Window, Winograd

HALVING = Window((2, 2), (2, 2), (1, 1), ((0, 0), (0, 0)))


def plan_winograd(context: Context, layer: Winograd) -> None:
    operand = context.constants.once(
        (layer, "operand"), lambda: context.isa.operand_for(layer.weights)
    )
    isa, span = context.isa.for_operand(operand), layer.tile.span
    inputs, outputs = layer.weights.shape[2], layer.output.channels // layer.groups
    source = windows(context, layer, context.maps[layer.input])
    if pool := _halving_pool(context.graph, layer):
        context.fuse(layer, pool)
    epilogue = plan_epilogue(context, layer)
    allow_overread(source, 0, 0)
    allow_overread(epilogue.residual, span, span)
    tiles = math.prod(math.ceil(size / span) for size in planned_sizes(layer))
    sharers = tiling.winograd_sharers(tiles, layer.weights.size, context.threads)
    tiles = math.ceil(tiles / sharers)
    tile = tiling.winograd_tile(isa, tiles, inputs, outputs)
    batch = tiling.winograd_batch(layer.tile, tiles, tile.rows, inputs, outputs)
    staging = winograd.Staging.of(isa, layer.tile, inputs, batch, tile.vectors)
    zero_point = layer.input.quantization.zero_point.astype("int16")
    kernel = winograd.Winograd(
        source=source,
        zero_point=context.table(layer, "zero point", zero_point),
        shrink=context.constants.add((layer, "shrink"), lambda: pack.shrink_table(layer, isa)),
        bias=context.constants.add((layer, "bias"), lambda: pack.folded_bias(layer, None)),
        weights=context.constants.add(
            (layer, "weights"), lambda: pack.winograd_weights(layer, isa, tile.vectors)
        ),
        groups=layer.groups,
        tile=layer.tile,
        pools=pool is not None,
        operand=operand,
        blocking=tiling.blocking(isa, tile, batch // tile.rows, False, 0),
        staging=staging,
        epilogue=epilogue,
    )
    context.add(layer, kernel, sharers * tile.cycles * layer.tile.taps * layer.groups, staging.size)


def _halving_pool(graph: Graph, layer: Winograd) -> MaxPool | None:
    """One that can take the greatest of the sums, since a rescale keeps their order."""
    reader = graph.sole_reader(layer)
    suits = layer.residual is None and layer.tile.span % 2 == 0
    return reader if suits and isinstance(reader, MaxPool) and reader.window == HALVING else None
