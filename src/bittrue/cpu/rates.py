"""How fast this machine multiplies and reads, measured with small generated kernels."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Barrier

from bittrue.cpu.compiling import compile_kernel
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.kernels.kernel import ENTRY, SCRATCH_HEADER, Frame, Kernel
from bittrue.cpu.llvm import Pointer, Value
from bittrue.cpu.plan.memory import allocate

TRIALS = 7
STEPS = 32  # few, so that their operands stay in the first-level cache
VECTORS = 2
PRODUCT_PASSES = 20_000
READ_BYTES = 128 << 20  # in one trial
READ_VECTORS = 8

_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 2)


@dataclass(frozen=True)
class _Probe(Kernel):
    """Passes over the scratch memory. Its two integers are their number and their length."""

    def emit(self, f: Frame) -> None:
        passes, length = f.integers
        sums = [f.constant(0, "int32", f.isa.lanes)] * self.registers(f.isa)
        for _ in f.loop(passes, sums):
            for index in f.loop(length, sums):
                self.step(f, sums, f.scratch + index * self.step_bytes(f.isa))
        f.scratch.store(sum(sums[1:], sums[0]))  # or LLVM would drop the loops

    def registers(self, isa: Isa) -> int:
        raise NotImplementedError

    def step_bytes(self, isa: Isa) -> int:
        raise NotImplementedError

    def step(self, f: Frame, sums: list[Value], operands: Pointer) -> None:
        raise NotImplementedError


class _Products(_Probe):
    """The innermost step of a convolution, on as many sums as the registers hold."""

    def registers(self, isa: Isa) -> int:
        return ((isa.registers - isa.spare_registers) // VECTORS - 1) * VECTORS

    def step_bytes(self, isa: Isa) -> int:
        return VECTORS * DEPTH * isa.lanes * isa.steps_together

    def step(self, f: Frame, sums: list[Value], operands: Pointer) -> None:
        rows = [operands + 2 * DEPTH * row for row in range(len(sums) // VECTORS)]
        isa, weights = f.isa, operands + self.step_bytes(f.isa)
        isa.accumulate_steps(sums, rows, isa.operand, weights, isa.steps_together)


class _Reads(_Probe):
    def registers(self, isa: Isa) -> int:
        return READ_VECTORS

    def step_bytes(self, isa: Isa) -> int:
        return READ_VECTORS * 4 * isa.lanes

    def step(self, f: Frame, sums: list[Value], operands: Pointer) -> None:
        for index in range(READ_VECTORS):
            sums[index] += (operands + index * 4 * f.isa.lanes).load("int32", f.isa.lanes)


def products_per_second(isa: Isa, threads: int) -> float:
    """Of a code and a weight, on all threads together."""
    probe = _Products()
    products = probe.registers(isa) * isa.lanes * DEPTH * isa.steps_together
    return products * _steps_per_second(probe, isa, threads, PRODUCT_PASSES, STEPS)


def bytes_per_second(isa: Isa, threads: int, size: int) -> float:
    """Reading `size` bytes over and over, each thread its own share, from where they fit."""
    probe = _Reads()
    step = probe.step_bytes(isa)
    length = max(size // threads // step, 1)
    passes = max(READ_BYTES // (length * step), 1)
    return step * _steps_per_second(probe, isa, threads, passes, length)


def _steps_per_second(probe: _Probe, isa: Isa, threads: int, passes: int, length: int) -> float:
    library, barrier = compile_kernel(probe, isa), Barrier(threads)
    run = _SIGNATURE(library.addresses[ENTRY])
    memories = [
        allocate(SCRATCH_HEADER + (length + 4) * probe.step_bytes(isa)) for _ in range(threads)
    ]
    for memory in memories:
        memory.fill(1)  # untouched pages would all be the same page of zeros

    def span(address: int) -> tuple[float, float]:
        barrier.wait()
        start = time.perf_counter()
        run(None, None, address, passes, length)
        return start, time.perf_counter()

    def trial() -> float:
        starts, ends = zip(*pool.map(span, (m.ctypes.data for m in memories)), strict=True)
        return float(max(ends) - min(starts))

    with ThreadPoolExecutor(threads) as pool:
        return threads * passes * length / min(trial() for _ in range(TRIALS))
