"""The integer graph as vector code, generated for each layer's shape."""

from bittrue.cpu.executor import CpuExecutor
from bittrue.cpu.isa import ISAS, Isa, choose_isa, host_isas
from bittrue.cpu.plan.tiling import convolution_cycles
from bittrue.cpu.team import MOST_THREADS, usable_cpus

__all__ = [
    "ISAS",
    "MOST_THREADS",
    "CpuExecutor",
    "Isa",
    "choose_isa",
    "convolution_cycles",
    "host_isas",
    "usable_cpus",
]
