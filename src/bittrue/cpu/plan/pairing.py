"""Which layers take their products in pairs, and the constants for that."""

import math

import numpy as np

from bittrue.arith import pairs
from bittrue.arith.lanes import Array
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.isa.x86 import PairedDot
from bittrue.cpu.kernels.direct import Runs
from bittrue.cpu.kernels.kernel import Address
from bittrue.cpu.kernels.pairing import Pairing, paired_bytes
from bittrue.cpu.kernels.product import LINE
from bittrue.cpu.plan import pack
from bittrue.cpu.plan.context import Context, is_free
from bittrue.cpu.plan.filters import Filter


def paired_isa(context: Context, part: Filter) -> Isa | None:
    """Free sizes rule it out: such a graph shares its kernels, and compiles while a call waits."""
    layer, (outputs, inputs, _, width) = part.layer, part.weights.shape
    _, across = part.split(context.isa)
    suits = (
        context.isa.pairs_products
        and not (context.graph.has_free_sizes or is_free(layer) or part.phase)
        and (layer.groups, layer.input.dtype) == (1, "uint8")
        and pairs.is_worth_pairing(width // across * inputs, outputs, math.prod(part.planned))
        and pairs.fits_pairs(part.weights)
    )
    return context.isa.slower(PairedDot, 2 / 3) if suits else None


def plan(context: Context, part: Filter, rows: int) -> Pairing:
    """For one sheet. Codes past the paired ones, to the end of their line, have no excess."""
    runs = part.runs(context.isa)
    low, shift = _windows(part, runs)
    parts = zip((low, low + pairs.WINDOW, shift), (0, 255, 0), strict=True)
    padded = [np.pad(each, (0, -len(low) % LINE), constant_values=rest) for each, rest in parts]
    table = np.array(padded).astype(np.uint8).reshape(3, -1, LINE).swapaxes(0, 1)
    windows = context.table(part.layer, "windows", table)
    return Pairing(windows, runs.down * runs.across, runs.steps, rows, 1)


def bias(context: Context, part: Filter) -> Address:
    """Less what the pairs add to each output whatever its codes are."""
    layer, runs = part.layer, part.runs(context.isa)
    _, shift = _windows(part, runs)
    weights = pack.weight_runs(part.weights, layer.input.channels, 1, runs.across)
    quads = weights[..., : len(shift)].reshape(*weights.shape[:2], -1, 2, DEPTH)
    first, second = (quads[..., n, :].astype(np.int16) for n in range(2))
    shifts = shift.astype(np.int16).reshape(-1, 2, DEPTH)
    terms = first * (second + shifts[:, 0]) + second * shifts[:, 1]  # each is below 2^15
    surplus = terms.sum((1, 2, 3), np.int32)
    return context.table(layer, "paired bias", pack.folded_bias(layer, part.weights) - surplus)


def _windows(part: Filter, runs: Runs) -> tuple[Array, Array]:
    """For each paired code of a run: its window's start, and what makes an operand of it."""
    zero_points = np.resize(part.layer.input.quantization.zero_point, paired_bytes(runs.steps))
    low, is_signed = pairs.window_start(zero_points), np.arange(len(zero_points)) // DEPTH % 2
    return low, pairs.LARGEST_PAIRED_WEIGHT - 128 * is_signed - low
