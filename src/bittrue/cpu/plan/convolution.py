"""The steps of a convolution: one, or for a transposed one, one for each phase of its output."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from bittrue.arith.lanes import Array
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.isa.matrix import ROWS
from bittrue.cpu.kernels import depthwise, direct
from bittrue.cpu.kernels.epilogue import Epilogue
from bittrue.cpu.kernels.kernel import Address, Map, known
from bittrue.cpu.kernels.matrix import (
    BLOCK,
    FINISHED_TOGETHER,
    SCRATCH_BYTES,
    SIDE,
    STRIP,
    MatrixDirect,
)
from bittrue.cpu.kernels.movement import excess
from bittrue.cpu.plan import matrix, pack, tiling
from bittrue.cpu.plan.context import Context, allow_overread, is_free
from bittrue.cpu.plan.epilogue import plan_epilogue
from bittrue.cpu.plan.movement import as_operand
from bittrue.cpu.plan.sparse import is_sparse, plan_sparse
from bittrue.cpu.plan.tape import larger
from bittrue.cpu.plan.windows import planned_sizes, windows
from bittrue.graph import Convolution, Linear


@dataclass(frozen=True)
class Filter:
    """A plain 2-D convolution from one map into another."""

    layer: Convolution
    phase: tuple[int, ...]
    weights: Array  # [outputs, inputs of a group, height, width]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    source: Map  # its origin is the first window's corner
    epilogue: Epilogue
    planned: tuple[int, ...]  # the output's height and width, as the code is tuned for them

    def split(self, isa: Isa) -> tuple[int, int]:
        """The groups that it is computed in, and the runs in each row of its kernel."""
        groups = tiling.merged_groups(isa, self.layer.groups, self.layer.output.channels)
        return groups, 1 if self.dilations[1] == groups == 1 else self.weights.shape[3]

    def bias(self, context: Context) -> Address:
        lost = excess(self.layer.input.dtype, self.source.dtype)
        return context.constants.add(
            (self.layer, self.phase, "bias"),
            lambda: pack.folded_bias(self.layer, self.weights, lost),
        )

    def packed(self, context: Context, runs: direct.Runs, vectors: int, groups: int) -> Address:
        return context.constants.add(
            (self.layer, self.phase, "weights"),
            lambda: pack.direct_weights(
                self.weights, self.source, context.isa, runs, vectors, groups
            ),
        )

    def chunk(self, context: Context, strips: int, blocks: int, block_bytes: int) -> int:
        output = self.epilogue.sink.map
        map_bytes = sum(map(context.size, self.layer.inputs))
        map_bytes += math.prod(output.sizes) * output.channels
        return tiling.direct_chunk(
            larger(strips, 1), blocks, map_bytes, blocks * block_bytes, context.threads
        )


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
    for part in _filters(context, layer, stored, epilogue):
        (_plan_depthwise if layer.is_depthwise else _plan_direct)(context, part)


def _filters(
    context: Context, layer: Convolution, stored: Map, epilogue: Epilogue
) -> Iterable[Filter]:
    window = layer.window.planar()
    whole = Filter(
        layer=layer,
        phase=(),
        weights=layer.weights.reshape(*layer.weights.shape[:2], *window.kernel),
        strides=window.strides,
        dilations=window.dilations,
        source=windows(context, layer, stored),
        epilogue=epilogue,
        planned=planned_sizes(layer),
    )
    return [_trimmed(whole)] if window.spacing is None else _phases(whole, stored)


def _weight_runs(context: Context, layer: Convolution, epilogue: Epilogue) -> Iterator[Array]:
    """The weights as a direct kernel would read them, made only if they are asked for."""
    if not layer.is_depthwise:
        for part in _filters(context, layer, context.maps[layer.input], epilogue):
            groups, across = part.split(context.isa)
            yield pack.weight_runs(part.weights, layer.input.channels, groups, across)


def _trimmed(whole: Filter) -> Filter:
    """Without the outer taps that meet nothing but padding, as on a map of one pixel."""
    if is_free(whole.layer):
        return whole
    pads, kept = whole.layer.window.planar().padding(whole.source.sizes), []
    for axis, size in enumerate(whole.source.sizes):
        start, step = -pads[axis][0], whole.dilations[axis]
        reach = (whole.planned[axis] - 1) * whole.strides[axis]
        taps = [
            k for k in range(whole.weights.shape[2 + axis]) if -reach <= start + k * step < size
        ]
        kept.append(slice(taps[0], taps[-1] + 1) if taps else slice(0, 1))
    corner = whole.source.at(
        *(part.start * step for part, step in zip(kept, whole.dilations, strict=True))
    )
    return replace(
        whole, weights=whole.weights[:, :, *kept], source=replace(whole.source, origin=corner)
    )


def _phases(whole: Filter, stored: Map) -> Iterator[Filter]:
    """Outputs that lie `spacing` apart meet the input with the same taps, and no others do."""
    window = whole.layer.window.planar()
    spacing = window.spacing or (1, 1)
    for phase in product(*map(range, spacing)):
        weights, starts, dilations = whole.weights, [], []
        for axis, (offset, step, (before, _), dilation) in enumerate(
            zip(phase, spacing, window.pads, window.dilations, strict=True), 2
        ):
            reach = [offset - before + k * dilation for k in range(weights.shape[axis])]
            taps = [k for k, position in enumerate(reach) if position % step == 0]
            weights = weights.take(taps or [0], axis) * bool(taps)
            starts.append(reach[taps[0] if taps else 0] // step)
            dilations.append(dilation // math.gcd(dilation, step))
        yield replace(
            whole,
            phase=phase,
            weights=weights,
            dilations=tuple(dilations),
            source=replace(stored, origin=stored.at(*starts)),
            epilogue=whole.epilogue.on(lambda each: each.sampled(phase, spacing)),  # noqa: B023
            planned=tuple(
                math.ceil(size / step) for size, step in zip(whole.planned, spacing, strict=True)
            ),
        )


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
    tile = tiling.register_tile(
        isa, line, outputs, runs.all_steps, planes, epilogue.curve is not None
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
    chunk = part.chunk(context, height * math.ceil(width / tile.rows), blocks, block_bytes)
    step = direct.Direct(
        source=source,
        bias=part.bias(context),
        weights=part.packed(context, runs, tile.vectors, groups),
        groups=groups,
        runs=runs,
        blocking=tiling.blocking(isa, tile, chunk, is_free(layer), block_bytes),
        chunk=chunk,
        epilogue=epilogue,
    )
    context.add(layer, step, tile.cycles * groups * height * width / line)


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
        lead=tiling.prefetch_lead(block_bytes),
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
