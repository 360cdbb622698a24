"""From IR to a position-independent object, and from an object to code in this process."""

import itertools
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from bittrue.cpu.llvm.text import Module

_LOCK = threading.RLock()  # LLVM's global context and the JIT serve one thread at a time
_LIBRARY_NUMBERS = itertools.count()


@dataclass(frozen=True)
class Machine:
    """What the compiler may use: the baseline of a triple, and these features, never the host's."""

    triple: str
    features: tuple[str, ...] = ()

    @classmethod
    def baseline(cls) -> "Machine":
        return cls(llvm.get_process_triple())


@cache
def host_features() -> frozenset[str]:
    if llvm.get_process_triple().startswith(("aarch64", "arm64")):
        # LLVM cannot list them on every system, and NumPy has looked already.
        config: Any = np.show_config("dicts")
        extensions = config["SIMD Extensions"]
        found = (*extensions.get("baseline", ()), *extensions.get("found", ()))
        return frozenset(["neon", "dotprod"] if "ASIMDDP" in found else ["neon"])
    return frozenset(name for name, present in llvm.get_host_cpu_features().items() if present)


@cache
def _target_machine(machine: Machine) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    features = ",".join(f"+{name}" for name in machine.features)
    target = llvm.Target.from_triple(machine.triple)
    return target.create_target_machine(features=features, opt=2, reloc="pic", codemodel="small")


def _optimize(module: Module, machine: Machine) -> llvm.ModuleRef:
    target = _target_machine(machine)
    head = f'target triple = "{machine.triple}"\ntarget datalayout = "{target.target_data}"\n'
    parsed = llvm.parse_assembly(head + str(module), llvm.create_context())
    parsed.verify()
    # Kernels arrive unrolled and vectorized; the full pipeline would only cost time.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    passes.run(parsed, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(1)))
    return parsed


def compile_object(module: Module, machine: Machine) -> bytes:
    with _LOCK:
        return bytes(_target_machine(machine).emit_object(_optimize(module, machine)))


def assembly(module: Module, machine: Machine) -> str:
    with _LOCK:
        return str(_target_machine(machine).emit_assembly(_optimize(module, machine)))


@cache
def _jit() -> llvm.LLJIT:
    # The older linker maps code and constants apart, and aborts if they land gigabytes apart.
    target = _target_machine(Machine.baseline())
    return llvm.create_lljit_compiler(target, use_jit_link=True, suppress_errors=True)


class Library:
    """An object's code, which stays loaded for as long as this does."""

    def __init__(self, code: bytes, *names: str) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in names:
            builder.export_symbol(name)
        with _LOCK:
            self._tracker = builder.link(_jit(), f"bittrue{next(_LIBRARY_NUMBERS)}")
        self.addresses: dict[str, int] = {name: self._tracker[name] for name in names}
