"""For each kind of launch, the few tiles that are worth timing at its size."""

import math

from triton import next_power_of_2

from bittrue.gpu.plan.context import Tile

LEAST_DEPTH = 32  # of an int8 product
LONG_SUM = 512
WARP = 32
MANY_VALUES = 2**20  # enough to fill a GPU even when each thread takes a strip
BUSY_TASKS = 100  # about as many as a large GPU has multiprocessors


def _product_tile(rows: int, columns: int, depth: int, warps: int, stages: int) -> Tile:
    sizes = {"ROWS": rows, "COLUMNS": columns, "DEPTH": depth}
    return sizes | {"num_warps": warps, "num_stages": stages}


def product(pixels: int, outputs: int, length: int, is_heavy: bool) -> list[Tile]:
    """A heavy product passes its operands or wide sums through registers."""
    if is_heavy:
        shapes = [(16, 32, 128, 4, 3), (64, 64, 128, 4, 3)]
    elif pixels * outputs < MANY_VALUES:  # the wait for each load is all that counts
        shapes = [(16, 32, 256, 4, 4), (64, 64, 128, 4, 4)]
    elif length < LONG_SUM:  # many small tasks hide each other's epilogues
        shapes = [(128, 64, 64, 4, 3), (128, 64, 32, 4, 4), (256, 32, 64, 4, 2)]
    else:
        shapes = [(128, 128, 128, 4, 3), (128, 128, 64, 4, 4), (64, 128, 128, 4, 3)]
    widest, deepest = max(next_power_of_2(outputs), 16), next_power_of_2(length)
    fitted = {(r, min(c, widest), min(d, deepest), w, s) for r, c, d, w, s in shapes}
    return [_product_tile(*shape) for shape in sorted(fitted)]


def _run_tile(strip: int, channels: int, longest: int, warps: int = 4) -> Tile:
    """Each thread takes one run of channels, on a strip of pixels."""
    run = math.gcd(channels, longest)
    return {"STRIP": strip, "ROWS": WARP * warps, "RUN": run, "num_warps": warps}


def run_tasks(strips: int, channels: int, tile: Tile) -> int:
    return math.ceil(strips * (channels // tile["RUN"]) / tile["ROWS"])


def sliding(pixels: int, height: int, channels: int) -> list[Tile]:
    if pixels * channels < MANY_VALUES:
        return [_run_tile(2, channels, 4)]
    strips = {math.ceil(height / math.ceil(height / longest)) for longest in (4, 7)}
    return [_run_tile(strip, channels, 4) for strip in sorted(strips)]


def combining(pixels: int, channels: int) -> list[Tile]:
    return [_run_tile(1 if pixels * channels < MANY_VALUES else 4, channels, 8)]


def pooling(samples: int, pixels: int, channels: int) -> list[Tile]:
    """Tall tiles make more tasks, and wide ones leave less to sum across threads."""
    is_few = samples * channels < 32 * BUSY_TASKS
    shapes = [(16, 8192)] if is_few else [(32, 8192), (128, 4096), (256, 2048)]
    fitted = {(min(width, next_power_of_2(channels)), values) for width, values in shapes}
    blocks = {(min(next_power_of_2(pixels), values // width), width) for width, values in fitted}
    return [{"ROWS": r, "COLUMNS": c, "num_warps": max(r * c // 512, 1)} for r, c in sorted(blocks)]
