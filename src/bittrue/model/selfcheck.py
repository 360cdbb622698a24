"""An instruction set or a GPU is used only once it has given the reference's bytes here."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from bittrue import graph as g
from bittrue.arith import TILES
from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import PIECES
from bittrue.arith.quads import fit_quads
from bittrue.cpu import CpuExecutor, Isa, choose_isa, host_isas
from bittrue.errors import Error, require
from bittrue.reference import ReferenceExecutor

CHANNELS = 21  # whole registers and a part of one, at every width
SHAPE = (1, CHANNELS, 7, 5)


def checked_isa(name: str | None, compilers: int) -> Isa:
    """The named instruction set, or the host's best that passes."""
    for candidate in host_isas() if name is None else [name]:
        isa = choose_isa(candidate)
        if passes_self_check(isa, compilers):
            return isa
        fault = f"{isa.name} gave wrong results in its self-check on this machine"
        require(name is None, f"{fault}; name another isa, or none")
        warnings.warn(f"{fault}, so it is not used", RuntimeWarning, stacklevel=2)
    raise Error("every instruction set failed its self-check; use the reference back end")


@cache
def passes_self_check(isa: Isa, compilers: int = 1) -> bool:
    return _is_right(partial(CpuExecutor, isa=isa, threads=1, compilers=compilers))


@cache
def require_sound_gpu(device: str) -> None:
    from bittrue.gpu import GpuExecutor

    require(
        _is_right(partial(GpuExecutor, device=device)),
        f"{device} gave wrong results in its self-check; use the cpu back end",
    )


def _is_right(load: Callable[[g.Graph], Any]) -> bool:
    graph, batch = example()
    results = load(graph).run(batch)
    return all(map(np.array_equal, results, ReferenceExecutor(graph).run(batch)))


def example() -> tuple[g.Graph, list[Array]]:
    """On one input: direct with a residual, Winograd, and depthwise with a table and a gate."""
    names = ("source", "direct", "winograd", "table", "gate")
    source, direct, transformed, curved, gated = map(_codes, names)
    sums, tile = _codes("depthwise", wide=True), TILES["F2"]
    layers = (
        g.Convolution(
            **_linear((source, source), direct, shift=22),
            weights=_scattered(127, (CHANNELS, CHANNELS, 3, 3), "int8"),
            residual_gain=_scattered(100) + 101,
        ),
        g.Winograd(
            **_linear((source,), transformed, shift=23),
            tile=tile,
            weights=fit_quads(_scattered(127, (tile.taps, CHANNELS, CHANNELS), "int8")),
            shrink=_scattered(4000, (tile.taps, CHANNELS), "int16") + 8000,
            gain=_scattered(1, (tile.taps, CHANNELS)) + 2,
        ),
        g.Convolution(
            **_linear((source,), sums, shift=9),
            weights=_scattered(127, (CHANNELS, 1, 3, 3), "int8"),
            groups=CHANNELS,
        ),
        g.Table(
            **_rescaling((sums,), curved, shift=26),
            width_bits=15,
            first=-PIECES // 2,
            bend_shift=22,
            bases=_scattered(2**28, (1, PIECES)),
            slopes=_scattered(500, (1, PIECES)),
            bends=_scattered(2000, (1, PIECES)),
        ),
        g.Gate(
            name="gate",
            inputs=(sums,),
            outputs=(gated,),
            clamp=_clamp(gated),
            shrink=_scattered(2000, dtype="int16") + 4000,
            width_bits=9,
            first=-PIECES // 2,
            bases=_scattered(20_000, (PIECES,), "int16"),
            slopes=_scattered(5000, (PIECES,), "int16"),
            bends=_scattered(3000, (PIECES,), "int16"),
            shift=_scattered(1) + 22,
        ),
    )
    batch = _scattered(200, SHAPE).clip(-128, 127) + 128
    return g.Graph((source,), (direct, transformed, curved, gated), layers), [
        batch.astype(np.uint8)
    ]


def _scattered(most: int, shape: g.Shape = (CHANNELS,), dtype: str = "int32") -> Array:
    return np.random.default_rng(shape).integers(-most, most + 1, shape).astype(dtype)


def _codes(name: str, wide: bool = False) -> g.Tensor:
    zero = np.zeros(CHANNELS, np.int32) if wide else _scattered(20) + 128
    codes = g.Quantization("int32" if wide else "uint8", 1, np.ones(CHANNELS, np.float32), zero)
    return g.Tensor(name, SHAPE, codes)


def _clamp(output: g.Tensor) -> g.Clamp:
    return g.Clamp(*(np.full(CHANNELS, limit, np.int32) for limit in code_range(output.dtype)))


def _rescaling(inputs: tuple[g.Tensor, ...], output: g.Tensor, shift: int) -> dict[str, Any]:
    return {
        "name": output.name,
        "inputs": inputs,
        "outputs": (output,),
        "rescale": g.Rescale(_scattered(500) + 2000, np.full(CHANNELS, shift, np.int32)),
        "clamp": _clamp(output),
    }


def _linear(inputs: tuple[g.Tensor, ...], output: g.Tensor, shift: int) -> dict[str, Any]:
    window = g.Window((3, 3), (1, 1), (1, 1), ((1, 1), (1, 1)))
    return _rescaling(inputs, output, shift) | {"window": window, "bias": _scattered(9000)}
