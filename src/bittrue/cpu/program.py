"""A plan's machine code, and the table that the native driver walks."""

from functools import lru_cache

import numpy as np

from bittrue.cpu.cache import cached_object
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import ENTRY, Address, Kernel, emit_module
from bittrue.cpu.llvm.compiler import Library
from bittrue.cpu.plan.memory import Allocator
from bittrue.cpu.plan.steps import Plan


@lru_cache(2048)
def compile_kernel(template: Kernel, isa: Isa) -> Library:
    code = cached_object(repr((template, isa)), isa.machine, lambda: emit_module(template, isa))
    return Library(code, ENTRY)


class Program:
    def __init__(self, plan: Plan, isa: Isa, allocator: Allocator) -> None:
        self.plan, self.shaped = plan, plan.shaped.gather(allocator)
        self._libraries = [compile_kernel(step.template, isa) for step in plan.steps]
        self._arguments = [
            np.array(list(map(_slot, step.arguments)), np.int64) for step in plan.steps
        ]
        rows = zip(self._libraries, self._arguments, plan.steps, strict=True)
        self.table = np.array(
            [
                (library.addresses[ENTRY], slots.ctypes.data, step.parallel)
                for library, slots, step in rows
            ],
            np.int64,
        )


def _slot(argument: Address | int) -> tuple[int, int]:
    if isinstance(argument, Address):
        return argument.buffer.start + argument.offset, argument.buffer.base
    return argument, 0
