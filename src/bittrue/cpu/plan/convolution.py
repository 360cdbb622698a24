"""The steps of a convolution."""

import math
from dataclasses import replace

from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.isa.matrix import ROWS
from bittrue.cpu.kernels import depthwise
from bittrue.cpu.kernels.direct import Runs, planes
from bittrue.cpu.kernels.kernel import known
from bittrue.cpu.kernels.matrix import (
    BLOCK,
    FINISHED_TOGETHER,
    SCRATCH_BYTES,
    SIDE,
    STRIP,
    MatrixDirect,
)
from bittrue.cpu.kernels.pairing import sheet_bytes
from bittrue.cpu.plan import chained, direct, matrix, pack, pairing, thinned, tiling
from bittrue.cpu.plan.context import Context, allow_overread, is_free
from bittrue.cpu.plan.epilogue import plan_epilogue
from bittrue.cpu.plan.filters import Filter, filters
from bittrue.cpu.plan.sparse import is_sparse, plan_sparse
from bittrue.graph import Convolution, Linear


def plan_convolution(context: Context, layer: Convolution) -> None:
    if is_sparse(context, layer):
        plan_sparse(context, layer)
    elif reader := chained.depthwise_reader(context, layer):
        chained.plan_chained(context, layer, reader)
    else:
        epilogue = plan_epilogue(context, layer)
        for part in filters(context, layer, direct.operands(context, layer, epilogue), epilogue):
            (_plan_depthwise if layer.is_depthwise else _plan_direct)(context, part)


def _plan_direct(context: Context, whole: Filter) -> None:
    layer, kernel = whole.layer, whole.weights.shape[2:]
    is_flat = kernel == whole.strides == (1, 1) and not _has_border(context, layer)
    part = whole.in_one_row() if is_flat else whole
    source, epilogue, planned = part.source, part.epilogue, part.planned
    isa = context.isa.for_operand(source.dtype)
    (groups, _), runs, paired = part.split(isa), part.runs(isa), pairing.paired_isa(context, part)
    outputs = layer.output.channels // groups
    line = min(planned[1], tiling.FREE_SIDE) if is_free(layer) else planned[1]
    tile = tiling.register_tile(
        paired or isa, line, outputs, runs.all_steps, planes(source), epilogue.curve is not None
    )
    border = (kernel[1] - 1) * part.dilations[1]
    on_tiles = matrix.cycles(isa, planned, border, outputs, runs)
    if source.itemsize == 1 and on_tiles < tile.cycles * math.prod(planned) / line:
        _plan_matrix(context, part, groups, matrix.in_tile_rows(runs), on_tiles)
        return
    if staged := thinned.reordered(context, whole):
        thinned.plan_thinned(context, staged)
        return
    if groups == source.itemsize == 1 and not paired:
        part, tile = _fastest_fold(isa, part, line, tile)
        runs = part.runs(isa)
    allow_overread(source, 0, (1 + bool(paired)) * tile.rows * part.strides[1])
    allow_overread(epilogue.residual, 0, (1 + bool(paired)) * tile.rows)

    height, width = epilogue.sink.map.sizes
    blocks = groups * math.ceil(outputs * planes(source) / (tile.vectors * isa.lanes))
    block_bytes = runs.all_steps * tile.vectors * isa.lanes * DEPTH
    strips, skips = height * math.ceil(width / tile.rows), part.skips(context, runs, tile.rows)
    paired = None if skips else paired
    staged_bytes = strips * sheet_bytes(runs.down * runs.across, runs.steps, tile.rows)
    chunk = part.chunk(context, strips, blocks, block_bytes, staged_bytes if paired else 0)
    step = direct.kernel(context, part, tile, chunk, skips)
    if paired:
        step = pairing.in_pairs(context, part, step, paired)
    context.add(layer, step, tile.cycles * groups * height * width / line, step.scratch_bytes)


def _fastest_fold(
    isa: Isa, part: Filter, line: int, plain: tiling.RegisterTile
) -> tuple[Filter, tiling.RegisterTile]:
    """Outputs that leave lanes idle may take several each."""
    outputs, has_table = part.layer.output.channels, part.epilogue.curve is not None
    options = [(part, plain)]
    for fold in isa.folds if 0 < outputs % isa.lanes <= isa.lanes // 2 else ():
        folded = replace(part, fold=fold)
        steps = folded.runs(isa).all_steps
        options.append((folded, tiling.folded_tile(isa, line, outputs, steps, fold, has_table)))
    return min(options, key=lambda option: option[1].cycles)


def _plan_matrix(
    context: Context, part: Filter, groups: int, runs: Runs, planned_cycles: float
) -> None:
    source, output = part.source, part.epilogue.sink.map
    allow_overread(source, 0, ROWS * part.strides[1])
    allow_overread(part.epilogue.residual, 0, FINISHED_TOGETHER)
    period, positions = matrix.walk(output.sizes, known(source.pitch) // source.pixel, part.strides)
    blocks = groups * math.ceil(output.channels // groups / BLOCK)
    block_bytes = runs.all_steps * BLOCK * DEPTH
    chunk = part.chunk(context, math.ceil(positions / STRIP), blocks, block_bytes)
    lines, rate = matrix.prefetch(chunk, is_free(part.layer))
    step = MatrixDirect(
        source=source,
        bias=part.bias(context),
        weights=part.packed(context, runs, SIDE, groups),
        groups=groups,
        runs=runs,
        period=period,
        positions=positions,
        chunk=chunk,
        prefetch_lines=lines,
        prefetch_rate=rate,
        lead=tiling.prefetch_lead(block_bytes, tiling.MATRIX_LEAD),
        epilogue=part.epilogue,
    )
    cycles = planned_cycles * groups * math.prod(output.sizes) / math.prod(part.planned)
    context.add(part.layer, step, cycles, SCRATCH_BYTES)


def _plan_depthwise(context: Context, part: Filter) -> None:
    isa, layer, source, kernel = context.isa, part.layer, part.source, part.weights.shape[2:]
    depth = isa.lane_depth if source.itemsize == 1 else 1
    down = (
        2
        if depth > 1 and part.strides[0] == part.dilations[0] == 1 < min(part.planned[0], kernel[0])
        else 1
    )
    vectors = isa.stacked_together if depth > 1 and source.channels > isa.lanes else 1
    across = tiling.depthwise_columns(
        isa, part.planned[1], down, vectors, kernel[1], source.itemsize
    )
    patch = depthwise.Patch(down, across, vectors, depth, kernel, part.strides, part.dilations)
    allow_overread(source, down, across * part.strides[1])
    allow_overread(part.epilogue.residual, down, across)
    step = depthwise.Depthwise(
        source=source,
        bias=part.bias(context),
        weights=context.constants.add(
            (layer, part.phase, "weights"), lambda: pack.depthwise_weights(part.weights, isa, patch)
        ),
        accumulator=pack.accumulator(layer),
        patch=patch,
        epilogue=part.epilogue,
    )
    context.add(layer, step, math.prod(part.epilogue.sink.map.sizes) * part.weights.size / 32)


def _has_border(context: Context, layer: Linear) -> bool:
    tensors = (*layer.inputs, context.stored_output(layer))
    return any(map(context.layout.has_border, tensors))
