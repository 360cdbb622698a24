"""Running generated code on buffers that end at an unmapped page, beside the reference."""

import ctypes
import math
import mmap
from dataclasses import replace

import numpy as np

from bittrue.cpu import ISAS, CpuExecutor, host_isas
from bittrue.cpu.plan.memory import Constants
from bittrue.cpu.plan.steps import make_plan
from bittrue.graph import Window
from bittrue.reference import ReferenceExecutor

PADDED = Window((3, 3), (1, 1), (1, 1), ((1, 1), (1, 1)))


def runnable(isa):
    """An instruction set that this CPU lacks still runs, through twins of what it lacks."""
    if isa.name in host_isas():
        return isa
    if isa.name == "amx" and "avx512vnni" in host_isas():
        return replace(isa, features=ISAS["avx512vnni"].features)
    # With a fused multiply-add, the rescale takes the form that it has on the real processor.
    features = ISAS["avx2"].features if "avx2" in host_isas() else ()
    return replace(isa.emulated(), features=features)


RUNNABLE = [runnable(isa) for isa in ISAS.values()]


def guarded_bytes(size):
    """Dirty bytes, with a page before and after them that faults when touched."""
    room = size + -size % mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    pages[:] = 0xA5
    for start in (0, mmap.PAGESIZE + room):
        address = ctypes.c_void_p(pages.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
    return pages[mmap.PAGESIZE + room - size : mmap.PAGESIZE + room]


def guarded(shape, dtype):
    return guarded_bytes(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)


class GuardedExecutor(CpuExecutor):
    def __init__(self, graph, isa, threads):
        super().__init__(graph, isa, threads, guarded_bytes)

    def new_output(self, shape, dtype):
        return guarded(shape, dtype)

    def run(self, batches):
        copies = [guarded(batch.shape, batch.dtype) for batch in batches]
        for copy, batch in zip(copies, batches, strict=True):
            copy[...] = batch
        return super().run(copies)


def assert_same_bytes(graph, batches, isas=RUNNABLE, threads=(1, 3)):
    expected = ReferenceExecutor(graph).run(batches)
    for isa in isas:
        for count in threads:
            results = GuardedExecutor(graph, isa, count).run(batches)
            for tensor, got, wanted in zip(graph.outputs, results, expected, strict=True):
                where = f"{tensor} on {isa.name} with {count} threads"
                assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), where
                bits = f"uint{8 * got.itemsize}"
                np.testing.assert_array_equal(got.view(bits), wanted.view(bits), where)
    return expected


def kernels_of(graph, shape, isa="avx512vnni"):
    plan = make_plan(graph, graph.bind([shape]), ISAS[isa], 1, Constants())
    return [type(step.template).__name__ for step in plan.steps]


def parts_named(name, graph, shape, isa="avx2"):
    steps = make_plan(graph, graph.bind([shape]), ISAS[isa], 1, Constants()).steps
    kernels = [step.template for step in steps]
    holders = [*kernels, *(getattr(kernel, "epilogue", None) for kernel in kernels)]
    return [getattr(holder, name) for holder in holders if hasattr(holder, name)]
