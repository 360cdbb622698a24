"""The instruction sets, best first."""

import platform

from bittrue.cpu.host import host
from bittrue.cpu.isa import matrix
from bittrue.cpu.isa.base import DEPTH, Isa
from bittrue.cpu.isa.neon import NeonDot, NeonWords
from bittrue.cpu.isa.x86 import ByteDot, QuadDot, WordDot
from bittrue.errors import require, require_choice

__all__ = ["DEPTH", "ISAS", "NEON_DOT", "NEON_PLAIN", "Isa", "choose_isa", "host_isas"]

_IS_ARM = platform.machine().lower() in ("aarch64", "arm64")
_AVX2 = ("avx2", "fma", "bmi", "bmi2")
_AVX512 = (*_AVX2, "popcnt", "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni")
_ZEN_5 = {"sse4a", "avx512vp2intersect"}  # only AMD has the first, and from Zen 5 on the second
_AMX = (*_AVX512, *matrix.FEATURES)

NEON_DOT = NeonDot("neon", ("neon", "dotprod"), lanes=8, registers=16, dot_cycles=1.0)
NEON_PLAIN = NeonWords("neon", ("neon",), lanes=8, registers=16, dot_cycles=8.0)

ISAS: dict[str, Isa] = {
    isa.name: isa
    for isa in (
        # A product of tiles takes 16 cycles at best; the rest is an allowance for its loads.
        ByteDot("amx", _AMX, lanes=16, registers=32, dot_cycles=0.5, matrix_cycles=24),
        ByteDot(
            "avx512vnni", _AVX512, 16, 32, dot_cycles=0.5, pairs_products=True, thin_share=0.65
        ),
        ByteDot("avxvnni", (*_AVX2, "avxvnni"), 8, 16, dot_cycles=0.5, thin_share=0.65),
        QuadDot("avx2", _AVX2, lanes=8, registers=16, dot_cycles=0.8, thin_share=0.6),
        NEON_PLAIN if _IS_ARM and "dotprod" not in host().features else NEON_DOT,
        WordDot("portable", (), lanes=4, registers=16, dot_cycles=1.5),
    )
}


def host_isas() -> list[str]:
    present = (isa for isa in ISAS.values() if set(isa.features) <= set(host().features))
    return [isa.name for isa in present if isa.matrix_cycles is None or matrix.request_tiles()]


def choose_isa(name: str | None) -> Isa:
    """The named instruction set, or the host's best."""
    usable = host_isas()
    require_choice("isa", name or usable[0], tuple(ISAS))
    require(name in (None, *usable), f"this CPU lacks {name}; it runs {', '.join(usable)}")
    isa = ISAS[name or usable[0]]
    return isa if _ZEN_5.issubset(host().features) else isa.for_any_maker()
