import ctypes
import subprocess
import sys

import pytest

from bittrue.cpu import choose_isa, compiling
from bittrue.cpu.host import host_machine
from bittrue.cpu.llvm import Function, Module, library
from bittrue.cpu.llvm.compiler import compile_object
from bittrue.cpu.llvm.text import type_of
from bittrue.cpu.llvm.values import call
from bittrue.cpu.plan.memory import Constants
from bittrue.cpu.plan.steps import make_plan
from tests.every_operator import every_operator

# The only small gaps left in the address space are single pages, gigabytes apart.
SCATTERED = """
import ctypes, mmap
from bittrue.cpu.llvm import Function, Module
from bittrue.cpu.host import host_machine
from bittrue.cpu.llvm.compiler import compile_object, link

module = Module()
with Function(module, "write", pointers=1) as f:
    f.pointers[0].store(f.constant(0, "int32", 4).listing([3, 1, 4, 1]))
code = compile_object(module, host_machine())
libraries = [link(code, ["write"])]
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
def reserve(size):
    return libc.mmap(None, ctypes.c_size_t(size), 0, mmap.MAP_PRIVATE | mmap.MAP_ANON, -1, None)
wall = reserve(64 << 30)
while reserve(mmap.PAGESIZE) > wall:
    pass
for n in range(16):
    libc.munmap(ctypes.c_void_p(wall + (n << 32)), mmap.PAGESIZE)
for _ in range(16):
    libraries.append(link(code, ["write"]))
    result = (ctypes.c_int32 * 4)()
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(libraries[-1][1]["write"])(result)
    assert list(result) == [3, 1, 4, 1]
"""


def test_code_reaches_its_constants_however_scattered_free_memory_is():
    assert subprocess.run([sys.executable, "-c", SCATTERED], check=False).returncode == 0


@pytest.mark.parametrize("linker", ["ours", "llvm"])
def test_either_linker_finds_constants_and_this_process(linker, monkeypatch):
    if linker == "llvm":
        monkeypatch.setattr(library, "RELATIVE_32", ())
    module = Module()
    with Function(module, "write", pointers=1) as f:
        (target,) = f.pointers
        target.store(f.constant(0, "int32", 4).listing([3, 1, 4, 1]))
        (target + 16).store(call(f.builder, "toupper", type_of("int32"), f.constant(97, "int32")))
    loaded = library.Library(compile_object(module, host_machine()), "write")
    result = (ctypes.c_int32 * 5)()
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(loaded.addresses["write"])(result)
    assert list(result) == [3, 1, 4, 1, 65]


def test_threads_compile_the_same_code_and_a_fault_comes_through(monkeypatch):
    monkeypatch.setenv("BITTRUE_CACHE", "off")
    monkeypatch.setattr(compiling, "compile_kernel", compiling.compile_kernel.__wrapped__)
    (graph, sample), isa = every_operator(0), choose_isa(None)
    plan = make_plan(graph, graph.bind([sample.shape]), isa, 1, Constants())
    templates = [step.template for step in plan.steps[:20]]
    alone, together = (compiling.compile_kernels(templates, isa, n) for n in (1, 4))
    assert [each.code for each in alone] == [each.code for each in together]
    with pytest.raises(NotImplementedError):
        compiling.compile_kernels([templates[0], compiling.Kernel()], isa, 2)
