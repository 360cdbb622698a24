"""A plan's machine code, and the table that the native driver walks."""

from functools import lru_cache

import numpy as np

from bittrue.cpu.cache import cached_object
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import ENTRY, Kernel, argument_table, emit_module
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
        self._arguments, starts = argument_table([step.arguments for step in plan.steps])
        rows, address = (
            zip(self._libraries, starts, plan.steps, strict=True),
            self._arguments.ctypes.data,
        )
        self.table = np.array(
            [(code.addresses[ENTRY], address + start, step.parallel) for code, start, step in rows],
            np.int64,
        )
