"""From IR to a position-independent object. Importing this loads LLVM, which takes 40 MB."""

import ctypes
import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from bittrue.cpu.llvm.machine import Machine
from bittrue.cpu.llvm.text import Module

_LINKING = threading.Lock()
_LIBRARY_NUMBERS = itertools.count()
_idle_targets: dict[Machine, list[llvm.TargetMachine]] = defaultdict(list)

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()


def describe_host() -> Machine:
    """This process's triple, and all that its CPU has."""
    triple = llvm.get_process_triple()
    if triple.startswith(("aarch64", "arm64")):
        # LLVM cannot list them on every system, and NumPy has looked already.
        config: Any = np.show_config("dicts")
        extensions = config["SIMD Extensions"]
        found = (*extensions.get("baseline", ()), *extensions.get("found", ()))
        return Machine(triple, ("neon", "dotprod") if "ASIMDDP" in found else ("neon",))
    features = llvm.get_host_cpu_features()
    return Machine(triple, tuple(name for name, present in features.items() if present))


def _new_target(machine: Machine) -> llvm.TargetMachine:
    # The first keeps LLVM from splitting that instruction; older cores take the second as a no-op.
    tuning = ["fast-dpwssd", "prfchw"] * ("avx2" in machine.features)
    features = ",".join(f"+{name}" for name in (*machine.features, *tuning))
    target = llvm.Target.from_triple(machine.triple)
    return target.create_target_machine(features=features, opt=2, reloc="pic", codemodel="small")


@contextmanager
def _optimized(
    module: Module, machine: Machine
) -> Iterator[tuple[llvm.TargetMachine, llvm.ModuleRef]]:
    """The module in a context of its own, with a target that no other thread is using."""
    try:
        target = _idle_targets[machine].pop()
    except IndexError:
        target = _new_target(machine)
    head = f'target triple = "{machine.triple}"\ntarget datalayout = "{target.target_data}"\n'
    with (
        llvm.create_context() as context,
        llvm.parse_assembly(head + str(module), context) as parsed,
    ):
        parsed.verify()
        _run_passes(parsed, target)
        yield target, parsed
    _idle_targets[machine].append(target)


def _run_passes(parsed: llvm.ModuleRef, target: llvm.TargetMachine) -> None:
    """Kernels arrive unrolled and vectorized; the full pipeline would only cost time."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    passes.run(parsed, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(1)))


def compile_object(module: Module, machine: Machine) -> bytes:
    """Threads may do this side by side."""
    # This is `target.emit_object` less llvmlite's one lock for all calls. LLVM needs none where
    # each thread has its own context and target, and this call takes most of the time.
    library = llvm.ffi.lib
    emit = library.LLVMPY_TargetMachineEmitToMemory._cfn
    with _optimized(module, machine) as (target, parsed), llvm.ffi.OutputString() as fault:
        buffer = emit(target, parsed, 1, fault)
        if not buffer:
            raise RuntimeError(str(fault))
    start, size = library.LLVMPY_GetBufferStart(buffer), library.LLVMPY_GetBufferSize(buffer)
    code = ctypes.string_at(start, size)
    library.LLVMPY_DisposeMemoryBuffer(buffer)
    return code


def assembly(module: Module, machine: Machine) -> str:
    with _optimized(module, machine) as (target, parsed):
        return str(target.emit_assembly(parsed))


def sections(code: bytes) -> list[tuple[bytes, bytes]]:
    """Each of an object's sections: its name and its content."""
    parsed = llvm.ObjectFileRef.from_data(code)
    return [(section.name() or b"", section.data()) for section in parsed.sections()]


@cache
def _jit() -> llvm.LLJIT:
    # The older linker maps code and constants apart, and aborts if they land gigabytes apart.
    target = _new_target(Machine(llvm.get_process_triple()))
    return llvm.create_lljit_compiler(target, use_jit_link=True, suppress_errors=True)


def link(code: bytes, names: Sequence[str]) -> tuple[object, dict[str, int]]:
    """Load any object into this process. Gives what keeps it there, and the names' addresses."""
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in names:
        builder.export_symbol(name)
    with _LINKING:
        tracker = builder.link(_jit(), f"bittrue{next(_LIBRARY_NUMBERS)}")
    return tracker, {name: tracker[name] for name in names}
