"""Which layers take their products in pairs, and the constants for that."""

import math
from dataclasses import replace

import numpy as np

from bittrue.arith import pairs
from bittrue.arith.lanes import Array
from bittrue.cpu.counting import round_up
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.isa.x86 import PairedDot
from bittrue.cpu.kernels.direct import Direct, Runs
from bittrue.cpu.kernels.kernel import known
from bittrue.cpu.kernels.pairing import Pairing, paired_bytes
from bittrue.cpu.kernels.product import LINE, Blocking
from bittrue.cpu.plan import pack, tiling
from bittrue.cpu.plan.context import Context, is_free
from bittrue.cpu.plan.filters import Filter

GREATEST_PERCENT = 90  # staging and the excess take the rest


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


def in_pairs(context: Context, part: Filter, dense: Direct, paired: Isa) -> Direct:
    """The plain product, which it may fall back on, takes two strips at once where they fit."""
    (height, width), runs = part.epilogue.sink.map.sizes, dense.runs
    rows, vectors = dense.blocking.rows, dense.blocking.vectors
    pairs_up = math.ceil(width / rows) % 2 == 0 or (height == 1 and width > 8 * rows)
    together = 2 if pairs_up and context.isa.holds(2 * rows, vectors) else 1
    chunk = round_up(known(dense.chunk), together)

    def blocking(isa: Isa, strips: int) -> Blocking:
        tile = tiling.RegisterTile(strips * rows, vectors, 0)
        return tiling.blocking(isa, tile, chunk // strips, False, dense.blocking.lead)

    pairing = Pairing(
        windows=context.table(part.layer, "windows", _window_lines(part, runs)),
        surplus=context.table(part.layer, "surplus", _surplus(part, runs)),
        runs=runs.down * runs.across,
        steps=runs.steps,
        rows=rows,
        sheets=chunk,
        plain=blocking(context.isa, together),
        greatest_percent=GREATEST_PERCENT,
    )
    return replace(dense, pairing=pairing, blocking=blocking(paired, 1), chunk=chunk)


def _window_lines(part: Filter, runs: Runs) -> Array:
    """Codes past the paired ones, to the end of their line, have no excess."""
    low, shift = _windows(part, runs)
    parts = zip((low, low + pairs.WINDOW, shift), (0, 255, 0), strict=True)
    padded = [np.pad(each, (0, -len(low) % LINE), constant_values=rest) for each, rest in parts]
    return np.array(padded).astype(np.uint8).reshape(3, -1, LINE).swapaxes(0, 1)


def _surplus(part: Filter, runs: Runs) -> Array:
    layer, (_, shift) = part.layer, _windows(part, runs)
    weights = pack.weight_runs(part.weights, layer.input.channels, 1, runs.across)
    quads = weights[..., : len(shift)].reshape(*weights.shape[:2], -1, 2, DEPTH)
    first, second = (quads[..., n, :].astype(np.int16) for n in range(2))
    shifts = shift.astype(np.int16).reshape(-1, 2, DEPTH)
    terms = first * (second + shifts[:, 0]) + second * shifts[:, 1]  # each is below 2^15
    return np.asarray(terms.sum((1, 2, 3), np.int32))


def _windows(part: Filter, runs: Runs) -> tuple[Array, Array]:
    """For each paired code of a run: its window's start, and what makes an operand of it."""
    zero_points = np.resize(part.layer.input.quantization.zero_point, paired_bytes(runs.steps))
    low, is_signed = pairs.window_start(zero_points), np.arange(len(zero_points)) // DEPTH % 2
    return low, pairs.LARGEST_PAIRED_WEIGHT - 128 * is_signed - low
