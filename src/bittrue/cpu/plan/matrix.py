"""How a direct convolution lies on tile registers, and what it costs there."""

import math
from dataclasses import replace

from bittrue.cpu.counting import round_up
from bittrue.cpu.isa import Isa
from bittrue.cpu.isa.matrix import ROW_BYTES, ROWS
from bittrue.cpu.kernels.direct import Runs
from bittrue.cpu.kernels.matrix import LANES, SIDE, STRIP
from bittrue.cpu.kernels.product import LINE
from bittrue.cpu.plan.tape import lifted, smaller

STRIP_OVERHEAD = 150  # cycles to start a strip's sums, and to pass them through memory
FREE_PREFETCH_LINES = 4


def in_tile_rows(runs: Runs) -> Runs:
    """Each run padded to the depth of whole tiles."""
    return replace(runs, steps=round_up(runs.steps, ROWS))


@lifted
def walk(sizes: tuple[int, ...], source_width: int, strides: tuple[int, ...]) -> tuple[int, int]:
    """The period and the positions of an output map. The source's width includes its border."""
    height, width = sizes
    period = max(round_up(width, ROWS), ROWS)
    if strides == (1, 1) and width <= source_width:  # a tile may run on into the next row
        period = min(period, source_width)
    return period, (height - 1) * period + width if height and width else 0


def cycles(isa: Isa, sizes: tuple[int, ...], border: int, outputs: int, runs: Runs) -> float:
    """For one group. `border` is the columns by which the source is wider than the output."""
    if isa.matrix_cycles is None:
        return math.inf
    _, positions = walk(sizes, sizes[1] + border, runs.strides)
    vectors, depth = math.ceil(outputs / LANES), in_tile_rows(runs).all_steps // ROWS
    products = SIDE * vectors * depth * isa.matrix_cycles
    return math.ceil(positions / STRIP) * (products + math.ceil(vectors / SIDE) * STRIP_OVERHEAD)


def prefetch(passes: int, free: bool) -> tuple[int, int]:
    """The lines and the bytes for each tile of depth that fetch a block during `passes` strips."""
    rate = math.ceil(SIDE * ROWS * ROW_BYTES / passes)
    lines = FREE_PREFETCH_LINES if free else math.ceil(rate / LINE)
    return lines, smaller(rate, lines * LINE)
