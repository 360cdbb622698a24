"""Compiling and launching kernels. Tiles are timed on first use, and remembered on disk."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import triton
import triton.testing

from bittrue.cpu import usable_cpus
from bittrue.gpu.kernels.language import INTERPRETED, starts_early
from bittrue.gpu.plan.context import Launch, Launcher, Tile
from bittrue.gpu.unpacking import unpacking_options

OPTIONS = ("num_warps", "num_stages", "ir_override")


@contextmanager
def compiling() -> Iterator[Launcher]:
    """A launcher that only compiles, on all cores."""

    def compile_tiles(launch: Launch) -> None:
        for tile in launch.tiles:
            _compile(launch, tile)

    with ThreadPoolExecutor(usable_cpus()) as pool, triton.AsyncCompileMode(pool):
        yield compile_tiles


def run(launch: Launch) -> None:
    kernel, options = launch.kernel, _options(launch)
    tiles = launch.tiles[:1] if INTERPRETED else [_safe(launch, tile) for tile in launch.tiles]
    if len(tiles) > 1:
        choices = tuple(tuple(tile.items()) for tile in tiles)
        kernel = _tuned(kernel, choices, ("size_class", *launch.constants))
    else:
        options |= tiles[0]
    kernel[lambda known: (launch.tasks(known),)](*launch.arguments, **options)


def _compile(launch: Launch, tile: dict[str, Any]) -> Any:
    return launch.kernel.warmup(*launch.arguments, grid=(1,), **_options(launch), **tile)


def _safe(launch: Launch, tile: Tile) -> dict[str, Any]:
    return {**tile, **unpacking_options(_compile(launch, tile))}


def _options(launch: Launch) -> dict[str, Any]:
    options = launch.constants | ({"launch_pdl": True} if starts_early() else {})
    if len(launch.tiles) > 1:
        options["size_class"] = launch.tasks(launch.tiles[0]).bit_length()
    return options


@cache
def _tuned(kernel: Any, tiles: tuple[Any, ...], key: tuple[str, ...]) -> Any:
    configs = []
    for tile in map(dict, tiles):
        options = {name: tile.pop(name) for name in OPTIONS if name in tile}
        configs.append(triton.Config(tile, **options))
    timer = partial(triton.testing.do_bench, warmup=1, rep=5)
    return triton.autotune(configs, key, do_bench=timer, cache_results=True)(kernel)
