"""The processors that a model can be exported for."""

from dataclasses import dataclass

from bittrue.cpu.isa import ISAS, NEON_DOT, NEON_PLAIN, Isa
from bittrue.cpu.isa.plain import MultiplyAdd
from bittrue.cpu.llvm.machine import Machine


@dataclass(frozen=True)
class Target:
    isa: Isa
    triple: str

    @property
    def machine(self) -> Machine:
        return Machine(self.triple, self.isa.features)


def _scalar(name: str, feature: str, registers: int) -> Isa:
    """A vector is two integer registers. `registers` counts the pairs left beside the addresses."""
    return MultiplyAdd(name, (feature,), 2, registers, dot_cycles=8, is_microcontroller=True)


TARGETS = {
    "x86_64-avx2": Target(ISAS["avx2"], "x86_64-unknown-linux-gnu"),
    "x86_64-avx512vnni": Target(ISAS["avx512vnni"].for_any_maker(), "x86_64-unknown-linux-gnu"),
    "aarch64-neon": Target(NEON_PLAIN, "aarch64-unknown-linux-gnu"),
    "aarch64-dotprod": Target(NEON_DOT, "aarch64-unknown-linux-gnu"),
    "arm64-macos": Target(NEON_DOT, "arm64-apple-macosx11.0.0"),
    "cortex-m4": Target(_scalar("cortex-m4", "dsp", 5), "thumbv7em-none-eabi"),
    "riscv32": Target(_scalar("riscv32", "m", 9), "riscv32-unknown-elf"),
}
