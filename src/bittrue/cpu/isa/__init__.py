"""The instruction sets, best first."""

from bittrue.cpu.isa.base import DEPTH, Isa
from bittrue.cpu.isa.products import ByteDot, WordDot
from bittrue.cpu.llvm.compiler import host_features
from bittrue.errors import require, require_choice

__all__ = ["DEPTH", "ISAS", "Isa", "choose_isa", "host_isas"]

_AVX2 = ("avx2", "fma", "bmi2")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")

ISAS: dict[str, Isa] = {
    isa.name: isa
    for isa in (
        ByteDot("avx512vnni", (*_AVX512, "avx512vnni"), lanes=16, registers=32, dot_cycles=0.5),
        WordDot("avx2", _AVX2, lanes=8, registers=16, dot_cycles=1.25),
        WordDot("portable", (), lanes=4, registers=16, dot_cycles=1.5),
    )
}


def host_isas() -> list[str]:
    return [name for name, isa in ISAS.items() if host_features().issuperset(isa.features)]


def choose_isa(name: str | None) -> Isa:
    """The named instruction set, or the host's best."""
    usable = host_isas()
    require_choice("isa", name or usable[0], tuple(ISAS))
    require(name in (None, *usable), f"this CPU lacks {name}; it runs {', '.join(usable)}")
    return ISAS[name or usable[0]]
