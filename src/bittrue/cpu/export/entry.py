"""One module with a plan's kernels, its constants, and a function that calls them in order."""

from collections.abc import Sequence

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.export.targets import Target
from bittrue.cpu.kernels.kernel import Kernel, argument_table, emit_kernel
from bittrue.cpu.llvm import Function, Module, Pointer
from bittrue.cpu.llvm.division import define_division
from bittrue.cpu.llvm.processor import default_rounding
from bittrue.cpu.plan.memory import ARENA, CONSTANTS, FIRST_PORT, SHAPED
from bittrue.cpu.plan.steps import Plan
from bittrue.graph import Tensor


def emit_entry(
    name: str, plan: Plan, constants: Array, ports: Sequence[Tensor], target: Target
) -> Module:
    """`name(*ports, workspace)`. The workspace is the scratch memory, then the arena."""
    module = Module(target.triple)
    kernels: dict[Kernel, Function] = {}
    for step in plan.steps:
        if step.template not in kernels:
            label = f"kernel{len(kernels)}"
            kernels[step.template] = emit_kernel(module, step.template, target.isa, label)
    table, starts = argument_table([step.arguments for step in plan.steps])

    with Function(module, name, pointers=len(ports) + 1) as f:
        *buffers, workspace = f.pointers
        arguments = _constant(f, "arguments", np.array(table, np.int64))
        places = {
            CONSTANTS: _constant(f, "constants", constants),
            SHAPED: _constant(f, "offsets", plan.shaped),
            ARENA: workspace + plan.scratch_bytes,
        }
        given = dict(zip(ports, buffers, strict=True))
        places |= {base: given[tensor] for base, tensor in enumerate(plan.ports, FIRST_PORT)}
        bases = f.local(8 * (FIRST_PORT + len(plan.ports)))
        for base, place in places.items():
            (bases + 8 * base).store(place)
        for _ in default_rounding(f):
            for step, start in zip(plan.steps, starts, strict=True):
                f.call(kernels[step.template], [arguments + start, bases, workspace, 0, 1])
    define_division(module)
    return module


def _constant(f: Function, name: str, content: Array) -> Pointer:
    escaped = np.ascontiguousarray(content).data.hex("\\")
    f.builder.module.globals[name] = (
        f'@{name} = internal constant [{content.nbytes} x i8] c"\\{escaped}", align 64'
    )
    return Pointer(f.builder, f"@{name}")
