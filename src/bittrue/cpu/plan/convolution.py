"""The steps of a convolution."""

import math
from collections.abc import Iterator
from dataclasses import replace

from bittrue.arith.lanes import Array
from bittrue.cpu.isa import DEPTH
from bittrue.cpu.isa.matrix import ROWS
from bittrue.cpu.kernels import depthwise, direct
from bittrue.cpu.kernels.epilogue import Epilogue
from bittrue.cpu.kernels.kernel import Map, known
from bittrue.cpu.kernels.matrix import (
    BLOCK,
    FINISHED_TOGETHER,
    SCRATCH_BYTES,
    SIDE,
    STRIP,
    MatrixDirect,
)
from bittrue.cpu.plan import matrix, pack, pairing, tiling
from bittrue.cpu.plan.context import Context, allow_overread, is_free
from bittrue.cpu.plan.epilogue import plan_epilogue
from bittrue.cpu.plan.filters import Filter, filters
from bittrue.cpu.plan.movement import as_operand
from bittrue.cpu.plan.sparse import is_sparse, plan_sparse
from bittrue.graph import Convolution, Linear


def plan_convolution(context: Context, layer: Convolution) -> None:
    if is_sparse(context, layer):
        plan_sparse(context, layer)
        return
    stored, operand = context.maps[layer.input], "int16"
    epilogue = plan_epilogue(context, layer)
    if stored.itemsize == 1:
        runs = _weight_runs(context, layer, epilogue)
        operand = context.constants.once((layer, "operand"), lambda: context.isa.operand_for(runs))
    # It is cheaper to convert each code once than at each use.
    if operand == "int8" if layer.is_depthwise else pack.accumulator(layer) == "int32":
        stored = as_operand(context, layer.input, operand)
    for part in filters(context, layer, stored, epilogue):
        (_plan_depthwise if layer.is_depthwise else _plan_direct)(context, part)


def _weight_runs(context: Context, layer: Convolution, epilogue: Epilogue) -> Iterator[Array]:
    """The weights as a direct kernel would read them, made only if they are asked for."""
    if not layer.is_depthwise:
        for part in filters(context, layer, context.maps[layer.input], epilogue):
            groups, across = part.split(context.isa)
            yield pack.weight_runs(part.weights, layer.input.channels, groups, across)


def _plan_direct(context: Context, part: Filter) -> None:
    layer, source, epilogue = part.layer, part.source, part.epilogue
    isa, planes = context.isa.for_operand(source.dtype), direct.planes(source)
    kernel, planned = part.weights.shape[2:], part.planned
    if kernel == part.strides == (1, 1) and not _has_border(context, layer):
        source, epilogue, planned = (
            source.in_one_row(),
            epilogue.on(Map.in_one_row),
            (1, math.prod(planned)),
        )
    groups, across = part.split(isa)
    inputs, outputs = source.channels // groups, layer.output.channels // groups
    steps = math.ceil(kernel[1] // across * inputs * planes / DEPTH)
    runs = direct.Runs(kernel[0], across, steps, part.dilations, part.strides)
    line = min(planned[1], tiling.FREE_SIDE) if is_free(layer) else planned[1]
    paired = pairing.paired_isa(context, part, across)
    tile = tiling.register_tile(
        paired or isa, line, outputs, runs.all_steps, planes, epilogue.curve is not None
    )
    border = (kernel[1] - 1) * part.dilations[1]
    on_tiles = matrix.cycles(isa, planned, border, outputs, runs)
    if source.itemsize == 1 and on_tiles < tile.cycles * math.prod(planned) / line:
        part = replace(part, source=source, epilogue=epilogue, planned=planned)
        _plan_matrix(context, part, groups, matrix.in_tile_rows(runs), on_tiles)
        return
    allow_overread(source, 0, tile.rows * part.strides[1])
    allow_overread(epilogue.residual, 0, tile.rows)

    height, width = epilogue.sink.map.sizes
    blocks = groups * math.ceil(outputs * planes / (tile.vectors * isa.lanes))
    block_bytes = runs.all_steps * tile.vectors * isa.lanes * DEPTH
    strips, skips = height * math.ceil(width / tile.rows), part.skips(context, runs, tile.rows)
    pairs = None if skips or not paired else pairing.plan(context, part, runs, tile.rows)
    staged_bytes = strips * pairs.sheet_bytes if pairs else 0
    chunk = part.chunk(context, strips, blocks, block_bytes, staged_bytes)
    pairs = pairs and replace(pairs, sheets=chunk)
    step = direct.Direct(
        source=source,
        bias=pairing.bias(context, part, runs) if pairs else part.bias(context),
        weights=part.packed(context, runs, tile.vectors, groups),
        groups=groups,
        runs=runs,
        skips=skips,
        pairing=pairs,
        blocking=tiling.blocking(
            (pairs and paired) or isa, tile, chunk, is_free(layer), block_bytes
        ),
        chunk=chunk,
        epilogue=epilogue,
    )
    cycles = tile.cycles * groups * height * width / line
    context.add(layer, step, cycles, pairs.scratch_bytes if pairs else 0)


def _plan_matrix(
    context: Context, part: Filter, groups: int, runs: direct.Runs, planned_cycles: float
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
