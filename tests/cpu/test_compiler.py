import subprocess
import sys

# The only small gaps left in the address space are single pages, gigabytes apart.
SCATTERED = """
import ctypes, mmap
from bittrue.cpu.llvm import Function, Module
from bittrue.cpu.llvm.compiler import Library, Machine, compile_object

module = Module()
with Function(module, "write", pointers=1) as f:
    f.pointers[0].store(f.constant(0, "int32", 4).listing([3, 1, 4, 1]))
code = compile_object(module, Machine.baseline())
libraries = [Library(code, "write")]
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
    libraries.append(Library(code, "write"))
    result = (ctypes.c_int32 * 4)()
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(libraries[-1].addresses["write"])(result)
    assert list(result) == [3, 1, 4, 1]
"""


def test_code_reaches_its_constants_however_scattered_free_memory_is():
    assert subprocess.run([sys.executable, "-c", SCATTERED], check=False).returncode == 0
