"""Launching kernels. A convolution's tile is timed on first use, and remembered on disk."""

from functools import cache
from typing import Any

import triton

from bittrue.gpu.kernels.convolution import convolve
from bittrue.gpu.kernels.language import is_interpreted

# Pixels, outputs, warps and stages.
TILES = ((64, 64, 4, 4), (128, 64, 4, 3), (128, 128, 8, 3), (128, 32, 4, 3), (16, 32, 2, 5))


def tile_options(rows: int, columns: int, warps: int, stages: int) -> dict[str, int]:
    return {"ROWS": rows, "COLUMNS": columns, "num_warps": warps, "num_stages": stages}


@cache
def _tuned_convolution() -> Any:
    configs = [
        triton.Config({"ROWS": rows, "COLUMNS": columns}, warps, stages)
        for rows, columns, warps, stages in TILES
    ]
    key = ["size_class", "STEPS", "GROUPS", "INPUTS", "OUTPUTS", "WIDE"]
    return triton.autotune(configs, key, cache_results=True)(convolve)


def launch(kernel: Any, grid: Any, arguments: tuple[Any, ...], constants: dict[str, Any]) -> None:
    if kernel is not convolve:
        kernel[grid](*arguments, **constants)
    elif is_interpreted():
        kernel[grid](*arguments, **constants, **tile_options(*TILES[0]))
    else:
        _tuned_convolution()[grid](*arguments, **constants)
