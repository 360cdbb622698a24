"""Register tiles and cache blocks, chosen by a model of their cycles."""

import math
from dataclasses import dataclass
from functools import lru_cache

from bittrue.arith.pairs import is_worth_pairing
from bittrue.arith.winograd import Tile
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.kernels.direct import Runs
from bittrue.cpu.kernels.product import LINE, Blocking
from bittrue.cpu.plan import matrix
from bittrue.cpu.plan.tape import lifted, smaller

FREE_SIDE = 56  # the size that a free one is planned for
LOADS_A_CYCLE = 2
DOT_LATENCY = 4.5
MEMORY_BYTES_A_CYCLE = 10  # between the third level and memory
VECTOR_OPERATIONS_A_CYCLE = 2.5
TILE_OVERHEAD = 20  # cycles to enter and leave one register tile
SPILL_CYCLES = 2
JOINING_CYCLES = 0.75  # for each register of folded sums
PAIRED_SHARE = 0.75  # of a layer's cycles, with its staging and its excess
FEW_STEPS = 16
FIRST_LEVEL_BUDGET = 20 << 10
SECOND_LEVEL_BUDGET = 384 << 10
LEAST_LEAD, MOST_LEAD = 16 << 10, 256 << 10  # what comes early may be pushed out again
ONE_ROW_LEAD = 4 << 10  # such weights go straight to the first level
MATRIX_LEAD = 64 << 10  # tile registers take weights several times as fast
MOST_ROWS = 14
WINOGRAD_BLOCK = 32  # outputs
OWN_PIXELS_GAIN = 8
LEAST_OWN_TILES, OWN_WEIGHTS = 16, 4 * SECOND_LEVEL_BUDGET


@dataclass(frozen=True)
class RegisterTile:
    rows: int
    vectors: int
    cycles: float  # for one line of rows, across all outputs


@lru_cache(1024)
def register_tile(
    isa: Isa,
    line: int,
    outputs: int,
    steps: int,
    planes: int = 1,
    has_table: bool = False,
    most_vectors: int = 8,
) -> RegisterTile:
    """The fastest tile for lines of `line` rows, each output being `planes` sums of `steps`."""

    def cycles(rows: int, vectors: int) -> float:
        return _line_cycles(isa, line, rows, vectors, steps, has_table)

    needed = math.ceil(outputs / isa.lanes) * planes
    tiles = (
        RegisterTile(
            rows,
            vectors,
            needed // vectors * cycles(rows, vectors) + cycles(rows, needed % vectors),
        )
        for vectors in range(planes, min(needed, most_vectors) + 1, planes)
        for rows in range(1, min(line, MOST_ROWS) + 1)
        if isa.holds(rows, vectors)
    )
    return min(tiles, key=lambda tile: tile.cycles)


def folded_tile(
    isa: Isa, line: int, outputs: int, steps: int, fold: int, has_table: bool
) -> RegisterTile:
    """One for all outputs, which each take `fold` lanes. Those are added up after the loop."""
    vectors = math.ceil(outputs * fold / isa.lanes)
    joining = line * (vectors + 1) * math.log2(fold) * JOINING_CYCLES
    tiles = (
        RegisterTile(
            rows, vectors, _line_cycles(isa, line, rows, vectors, steps, has_table) + joining
        )
        for rows in range(1, min(line, MOST_ROWS) + 1)
        if isa.holds(rows, vectors)
    )
    return min(tiles, key=lambda tile: tile.cycles, default=RegisterTile(1, vectors, math.inf))


def _line_cycles(
    isa: Isa, line: int, rows: int, vectors: int, steps: int, has_table: bool
) -> float:
    step = max(
        rows * vectors * isa.dot_cycles,
        ((rows + vectors) * isa.loads_a_step + 1) / LOADS_A_CYCLE,
        vectors * isa.lanes * DEPTH / isa.cache_bytes_a_cycle,
        DOT_LATENCY,
    )
    step += 0.1 * (rows + 2 * vectors) * isa.loads_a_step  # loads are never quite free
    # An activation spills a large tile's sums. After few steps, a small tile's epilogue also
    # overlaps the next one's products.
    crowded = (has_table or steps <= FEW_STEPS) and 2 * rows * vectors > isa.registers
    overhead = TILE_OVERHEAD + crowded * SPILL_CYCLES * rows * vectors
    return (steps * step + overhead) * math.ceil(line / rows) if vectors else 0


def blocking(isa: Isa, tile: RegisterTile, passes: int, free: bool, block_bytes: int) -> Blocking:
    """Spread the prefetch of coming weights evenly over the `passes` that use the present ones."""
    rate = math.ceil(tile.vectors * isa.lanes * DEPTH / passes)
    fastest = LINE if free else rate  # the code must suit every size
    return Blocking(
        tile.rows,
        tile.vectors,
        0 if isa.is_microcontroller else math.ceil(fastest * isa.steps_together / LINE),
        smaller(rate, fastest),
        ONE_ROW_LEAD if tile.rows == 1 else prefetch_lead(block_bytes),
    )


def prefetch_lead(block_bytes: int, least: int = LEAST_LEAD) -> int:
    """A block's first strip reads all of it."""
    return min(max(least, block_bytes), MOST_LEAD)


@lifted
def direct_chunk(strips: int, blocks: int, map_bytes: int, weight_bytes: int, threads: int) -> int:
    """The strips that share one pass over the weights."""
    budget = FIRST_LEVEL_BUDGET if weight_bytes <= FIRST_LEVEL_BUDGET else SECOND_LEVEL_BUDGET
    chunks = math.ceil(map_bytes / max(budget, weight_bytes))
    # A thread that keeps to its pixels finds them in its own cache, which is worth some weights.
    is_cheap = strips >= 3 * threads and weight_bytes <= 2 * SECOND_LEVEL_BUDGET
    by_pixels = weight_bytes < map_bytes * (OWN_PIXELS_GAIN if is_cheap else 1)
    if chunks > 1 or by_pixels or (blocks % threads and blocks < 4 * threads):
        chunks += -chunks % threads
    return math.ceil(strips / chunks)


@lru_cache(1024)
def merged_groups(isa: Isa, groups: int, outputs: int) -> int:
    """Narrow groups are computed as fewer, wider ones, so that they fill their registers."""

    def work(count: int) -> float:
        """Registers of sums times each one's inputs; a lone register waits for its loads."""
        return max(math.ceil(outputs / count / isa.lanes), 1.25)

    return min((count for count in range(1, groups + 1) if groups % count == 0), key=work)


@lru_cache(1024)
def depthwise_columns(
    isa: Isa, width: int, down: int, vectors: int, kernel: int, itemsize: int
) -> int:
    """The outputs along a row that stay in registers, beside one kernel row of weights for each."""
    most = min(max((isa.registers - down * kernel - 3) // (down * itemsize), 3), MOST_ROWS)
    if isa.reads_operands_in_place and itemsize == 1:  # few registers, which weights need not take
        most = max(most, MOST_ROWS // 2)
    if vectors > 1:  # a column's sums are done with long before the last column's begin
        most = MOST_ROWS // vectors
    return min(range(1, most + 1), key=lambda n: math.ceil(width / n) * (2 * n + kernel - 1))


def winograd_tile(isa: Isa, tiles: int, inputs: int, outputs: int) -> RegisterTile:
    """A block is narrow, since its sums for every tap wait in cache for their transform."""
    steps, most = math.ceil(inputs / DEPTH), WINOGRAD_BLOCK // isa.lanes
    return register_tile(isa, tiles, outputs, steps, most_vectors=most)


def winograd_sharers(tiles: int, weight_bytes: int, threads: int) -> int:
    """The threads that take tiles of their own. Those that share tiles each transform them all."""
    return max(min(threads, tiles // LEAST_OWN_TILES), 1) if weight_bytes <= OWN_WEIGHTS else 1


def winograd_batch(tile: Tile, tiles: int, rows: int, inputs: int, outputs: int) -> int:
    """The tiles that share one pass over the weights: few, unless those come from far."""
    parts, weight_bytes = math.ceil(tiles / rows), tile.taps * inputs * outputs
    if weight_bytes <= SECOND_LEVEL_BUDGET:
        return rows
    part_bytes = tile.taps * (inputs + 4 * WINOGRAD_BLOCK) * rows
    if parts * part_bytes <= 2 * SECOND_LEVEL_BUDGET:
        return parts * rows
    # Another pass over many weights costs more than stages that spill to the next cache.
    most = max(max(SECOND_LEVEL_BUDGET, weight_bytes // 2) // part_bytes, 1)
    return math.ceil(parts / math.ceil(parts / most)) * rows


def convolution_cycles(
    isa: Isa, sizes: tuple[int | None, ...], inputs: int, outputs: int, tile: Tile | None
) -> float:
    """An estimate for a 3x3 layer with an output map of `sizes`, direct or with a Winograd tile."""
    if tile is not None and isa.is_microcontroller:
        return math.inf
    height, width = (size or FREE_SIDE for size in sizes)
    registers = math.ceil(outputs / isa.lanes)
    operations: float = 4 * height * width * registers
    if tile is None:
        taps = 9
        products = (
            height * register_tile(isa, width, outputs, 3 * math.ceil(3 * inputs / DEPTH)).cycles
        )
        if (
            isa.pairs_products
            and None not in sizes
            and is_worth_pairing(3 * inputs, outputs, height * width)
        ):
            products *= PAIRED_SHARE
        runs = Runs(3, 1, math.ceil(3 * inputs / DEPTH), (1, 1), (1, 1))
        products = min(products, matrix.cycles(isa, (height, width), 2, outputs, runs))
    else:
        taps, tiles = tile.taps, math.ceil(height / tile.span) * math.ceil(width / tile.span)
        products = taps * winograd_tile(isa, tiles, inputs, outputs).cycles
        operations += tiles * taps * (8 * math.ceil(inputs / (2 * isa.lanes)) + 6 * registers)
    streaming = taps * inputs * outputs / MEMORY_BYTES_A_CYCLE
    return math.hypot(products, streaming) + operations / VECTOR_OPERATIONS_A_CYCLE
