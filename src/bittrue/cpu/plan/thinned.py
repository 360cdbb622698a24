"""The step of a direct layer that skips the zeros which a ReLU leaves."""

import math
from dataclasses import replace

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.counting import round_up
from bittrue.cpu.isa import DEPTH
from bittrue.cpu.kernels.thinned import MASK_BITS, SHUFFLED, Thinned
from bittrue.cpu.plan import pack
from bittrue.cpu.plan.context import Context, allow_overread
from bittrue.cpu.plan.filters import Filter
from bittrue.graph.linear import THIN_GROUP

VECTORS = 8  # of sums: enough that no product waits for the one before it
PIECE_BYTES = 32 << 10
BAND_PIXELS = 256


def reordered(context: Context, part: Filter) -> Filter | None:
    """The same on staged codes, if the layer is thin and this instruction set can skip."""
    order, isa = part.layer.thin_order, context.isa
    if order is None or context.graph.has_free_sizes or not isa.thin_share:
        return None
    channels = round_up(len(order), THIN_GROUP)
    weights = np.pad(
        part.weights.take(order, 1), [(0, 0), (0, channels - len(order)), (0, 0), (0, 0)]
    )
    staged = replace(part, weights=weights, source=replace(part.source, channels=channels))
    runs = pack.weight_runs(weights, channels, *staged.split(isa))
    return staged if part.source.dtype == isa.operand_for([runs]) == "uint8" else None


def plan_thinned(context: Context, part: Filter) -> None:
    layer, isa, kernel = part.layer, context.isa, part.weights.shape[2:]
    assert layer.thin_order is not None
    source = replace(part.source, channels=layer.input.channels)
    runs, (height, width) = part.runs(isa), part.epilogue.sink.map.sizes
    if kernel == (1, 1):  # what the strides pass over is not staged
        source, runs = source.sampled((0, 0), runs.strides), replace(runs, strides=(1, 1))
    allow_overread(source, 0, 0)
    allow_overread(part.epilogue.residual, 0, 0)
    registers = math.ceil(layer.output.channels / isa.lanes)
    blocks = max(round(registers / VECTORS), 1)
    vectors = math.ceil(registers / blocks)
    longest = min(PIECE_BYTES // (vectors * isa.lanes * DEPTH) // 8 * 8, MASK_BITS)
    bands = max(height * width / BAND_PIXELS, context.threads / blocks)
    step = Thinned(
        source=source,
        shuffles=context.table(layer, "shuffles", _shuffles(layer.thin_order)),
        bias=part.bias(context),
        weights=part.packed(context, runs, vectors, 1),
        kernel=kernel,
        runs=runs,
        vectors=vectors,
        piece=round_up(math.ceil(runs.steps / math.ceil(runs.steps / longest)), 8),
        band=math.ceil(height / math.ceil(bands)),
        epilogue=part.epilogue,
    )
    cycles = height * width * registers * runs.all_steps * isa.dot_cycles
    context.add(layer, step, cycles, step.scratch_bytes(isa))


def _shuffles(order: Array) -> Array:
    """Places past the last channel take nothing, and so are zero."""
    places = np.pad(order % THIN_GROUP, (0, -len(order) % THIN_GROUP), constant_values=-1)
    places = places.reshape(-1, 1, THIN_GROUP)
    is_there = places // SHUFFLED == np.arange(THIN_GROUP // SHUFFLED)[:, None]
    return np.asarray(np.where(is_there, places % SHUFFLED, -128), np.int8)
