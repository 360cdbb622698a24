"""The step of a direct layer together with the depthwise one that reads it."""

import math

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.kernels.cells import Cells, Reach, cell_size
from bittrue.cpu.kernels.chained import Chained
from bittrue.cpu.kernels.direct import Runs
from bittrue.cpu.kernels.kernel import Address
from bittrue.cpu.kernels.movement import excess
from bittrue.cpu.plan import direct, matrix, pack, tiling
from bittrue.cpu.plan.context import Context, allow_overread
from bittrue.cpu.plan.epilogue import plan_epilogue, unstored_epilogue
from bittrue.cpu.plan.filters import filters
from bittrue.cpu.plan.windows import planned_sizes
from bittrue.graph import Activation, Convolution

VECTORS = 2
LARGEST_KERNEL = 7
LONGEST_ROW = 1024  # pixels; threads cannot split one, and the ring would leave the cache
RING_BYTES = 12 << 10
SLIDING_CYCLES = 4  # for each register of the map between the layers
LEAST_BAND = 14  # rows; a band makes those at its ends again
TASKS_A_THREAD = 4


def depthwise_reader(context: Context, layer: Convolution) -> Convolution | None:
    """The layer to chain to this one. A graph with free sizes shares plainer kernels."""
    graph = context.graph
    reader = graph.sole_reader(graph.sole_activation(layer) or layer)
    if graph.has_free_sizes or not (isinstance(reader, Convolution) and reader.is_depthwise):
        return None
    window = reader.window.planar()
    suits = (
        context.isa.takes_cells
        and (layer.groups, layer.input.dtype) == (1, "uint8")
        and all(map(_is_plain, (layer, reader)))
        and context.layout.sizes(reader.input)[1] <= LONGEST_ROW
        and window.dilations == (1, 1)
        and max(window.kernel) <= LARGEST_KERNEL
        and all(max(pads) < size for pads, size in zip(window.pads, window.kernel, strict=True))
        and not _gains_from_tiles(context.isa, layer)
    )
    return reader if suits else None


def _is_plain(layer: Convolution) -> bool:
    return layer.residual is None and layer.sums.bits <= 32 and not layer.window.spacing


def _gains_from_tiles(isa: Isa, layer: Convolution) -> bool:
    (height, _), outputs = layer.window.planar().kernel, layer.output.channels
    runs = Runs(height, 1, math.ceil(layer.weights[0].size / height / DEPTH), (1, 1), (1, 1))
    sizes = planned_sizes(layer)
    plain = sizes[0] * tiling.register_tile(isa, sizes[1], outputs, runs.all_steps).cycles
    return matrix.cycles(isa, sizes, 0, outputs, runs) < plain


def plan_chained(context: Context, layer: Convolution, reader: Convolution) -> None:
    between = unstored_epilogue(context, layer)
    (part,) = filters(context, layer, direct.operands(context, layer, between), between)
    epilogue = plan_epilogue(context, reader)
    context.fuse(layer, reader)
    isa, (height, width) = context.isa.for_operand(part.source.dtype), between.sink.map.sizes
    window, (rows, columns) = reader.window.planar(), epilogue.sink.map.sizes
    befores = (before for before, _ in window.padding((height, width)))
    down, across = map(Reach, window.kernel, window.strides, befores)
    cells = _cells(context, context.graph.sole_activation(layer) or layer)

    tile = tiling.RegisterTile(_pixels_together(isa, width, 4), cells.vectors, 0)
    band = _band(context, layer, rows, height, cells.vectors * isa.lanes)
    strips = min((band - 1) * down.stride + down.kernel, height) * math.ceil(width / tile.rows)
    allow_overread(part.source, 0, 0)
    held = RING_BYTES // ((width + 8) // cells.size * cells.pitch(isa))
    taps = reader.weights.reshape(-1, 1, *window.kernel)
    lost = excess(reader.input.dtype, cells.operand)
    step = Chained(
        direct=direct.kernel(context, part, tile, strips),
        cells=cells,
        down=down,
        across=across,
        weights=context.table(reader, "weights", _weights(taps[:, 0], across, cells, isa.lanes)),
        bias=context.table(reader, "bias", pack.folded_bias(reader, taps, lost)),
        band=band,
        turn=min(max((held - down.kernel) // down.stride + 1, 1), band),
        columns=_pixels_together(isa, columns, 4 if epilogue.curve else 2.5),
        epilogue=epilogue,
    )
    registers = math.ceil(layer.output.channels / isa.lanes) * height * width
    cycles = registers * (step.direct.runs.all_steps * isa.dot_cycles + SLIDING_CYCLES)
    context.add(layer, step, cycles, step.scratch_bytes(isa))


def _pixels_together(isa: Isa, width: int, registers_each: float) -> int:
    """A whole row if its sums fit the registers, and otherwise whole cells."""
    fits = width <= tiling.MOST_ROWS and isa.holds(width, VECTORS)
    return width if fits else int(isa.registers / registers_each) // 4 * 4


def _band(context: Context, layer: Convolution, rows: int, height: int, block: int) -> int:
    """The output rows whose input stays in cache while each block of channels takes it."""
    bands = math.ceil(context.size(layer.input) / tiling.SECOND_LEVEL_BUDGET)
    blocks, threads = math.ceil(layer.output.channels / block), context.threads
    if threads > 1 and (height > LEAST_BAND or blocks < 2 * threads):
        bands = max(bands, min(math.ceil(TASKS_A_THREAD * threads / blocks), height // LEAST_BAND))
        bands += -bands % threads
    return math.ceil(rows / bands)


def _cells(context: Context, maker: Convolution | Activation) -> Cells:
    output, isa = maker.output, context.isa
    operand = "uint8" if output.dtype == "uint8" and isa.lane_depth == 4 else "int16"

    def table(name: str, codes: Array, limit: int | None = None) -> Address | None:
        stored = (codes - excess(output.dtype, operand)).astype(operand).repeat(cell_size(operand))
        return None if (stored == limit).all() else context.table(maker, f"cells' {name}", stored)

    return Cells(
        operand=operand,
        vectors=min(VECTORS, math.ceil(output.channels / isa.lanes)),
        zero_point=table("zero point", output.quantization.zero_point),
        low=table("low", maker.clamp.low, np.iinfo(operand).min),
        high=table("high", maker.clamp.high, np.iinfo(operand).max),
    )


def _weights(taps: Array, across: Reach, cells: Cells, lanes: int) -> Array:
    """A place that meets no tap takes a last column of zeros."""
    padded = np.pad(taps, ((0, -len(taps) % lanes), (0, 0), (0, 1)))
    columns = [[-1 if tap is None else tap for tap in each] for each in across.layouts(cells.size)]
    laid = padded[..., columns].astype(f"int{32 // cells.size}")
    return np.moveaxis(laid.reshape(-1, lanes, *laid.shape[1:]), 1, -2)
