"""What the steps that hold a direct kernel share."""

from collections.abc import Iterator

from bittrue.arith.lanes import Array
from bittrue.cpu.isa import DEPTH
from bittrue.cpu.kernels.direct import Direct, Skips
from bittrue.cpu.kernels.epilogue import Epilogue
from bittrue.cpu.kernels.kernel import Map
from bittrue.cpu.plan import pack, tiling
from bittrue.cpu.plan.context import Context, is_free
from bittrue.cpu.plan.filters import Filter, filters
from bittrue.cpu.plan.movement import as_operand
from bittrue.graph import Convolution


def operands(context: Context, layer: Convolution, epilogue: Epilogue) -> Map:
    """A layer's input. It is cheaper to convert each code once than at each use."""
    stored, operand = context.maps[layer.input], "int16"
    if stored.itemsize == 1:
        runs = _weight_runs(context, layer, epilogue)
        operand = context.constants.once((layer, "operand"), lambda: context.isa.operand_for(runs))
    converts = operand == "int8" if layer.is_depthwise else pack.accumulator(layer) == "int32"
    return as_operand(context, layer.input, operand) if converts else stored


def _weight_runs(context: Context, layer: Convolution, epilogue: Epilogue) -> Iterator[Array]:
    """The weights as a direct kernel would read them, made only if they are asked for."""
    if not layer.is_depthwise:
        for part in filters(context, layer, context.maps[layer.input], epilogue):
            groups, across = part.split(context.isa)
            yield pack.weight_runs(part.weights, layer.input.channels, groups, across)


def kernel(
    context: Context,
    part: Filter,
    tile: tiling.RegisterTile,
    chunk: int,
    skips: Skips | None = None,
) -> Direct:
    isa = context.isa.for_operand(part.source.dtype)
    (groups, _), runs = part.split(isa), part.runs(isa)
    block_bytes = runs.all_steps * tile.vectors * isa.lanes * DEPTH
    return Direct(
        source=part.source,
        bias=part.bias(context),
        weights=part.packed(context, runs, tile.vectors, groups),
        groups=groups,
        runs=runs,
        skips=skips,
        pairing=None,
        blocking=tiling.blocking(isa, tile, chunk, is_free(part.layer), block_bytes),
        chunk=chunk,
        epilogue=part.epilogue,
    )
