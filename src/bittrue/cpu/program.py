"""A plan's machine code, and the table that the native driver walks."""

from functools import lru_cache
from itertools import accumulate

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
    """It keeps little of its plan, since a model with free sizes has hundreds."""

    def __init__(self, plan: Plan, isa: Isa, allocator: Allocator) -> None:
        self.layers, self.ports = [step.layer for step in plan.steps], plan.ports
        self.arena_bytes, self.scratch_bytes = plan.arena_bytes, plan.scratch_bytes
        self.shaped = plan.shaped.gather(allocator)
        self._libraries = [compile_kernel(step.template, isa) for step in plan.steps]
        slots = [_slot(argument) for step in plan.steps for argument in step.arguments]
        self._arguments = np.array(slots, np.int64)
        starts = accumulate(
            (16 * len(step.arguments) for step in plan.steps), initial=self._arguments.ctypes.data
        )
        rows = zip(self._libraries, starts, plan.steps, strict=False)
        self.table = np.array(
            [(library.addresses[ENTRY], start, step.parallel) for library, start, step in rows],
            np.int64,
        )


def _slot(argument: Address | int) -> tuple[int, int]:
    if isinstance(argument, Address):
        return argument.buffer.start + argument.offset, argument.buffer.base
    return argument, 0
