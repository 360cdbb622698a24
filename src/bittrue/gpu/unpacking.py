"""Keeping additions on pairs of 16-bit integers away from NVIDIA's assembler.

LLVM forms them wherever it can narrow two values. When ptxas 12.8 or 12.9 repeats one
to save a register, it can lose the constant operand, and the kernel gives wrong bytes.
"""

import re
from typing import Any

from triton.runtime.cache import get_cache_manager

PACKED = re.compile(r"\b(add\.[su]16)x2\s+(%\w+),\s*([^,;]+),\s*([^,;]+);")
IN_HALVES = (
    r"{ .reg .b32 w<2>; .reg .b16 h<4>; mov.b32 w0, \3; mov.b32 w1, \4; "
    r"mov.b32 {h0, h1}, w0; mov.b32 {h2, h3}, w1; \1 h0, h0, h2; \1 h1, h1, h3; "
    r"mov.b32 \2, {h0, h1}; }"
)


def unpacking_options(compiled: Any) -> dict[str, str]:
    """What makes Triton assemble this kernel without them. Most kernels have none."""
    ptx = compiled.asm["ptx"]
    if not PACKED.search(ptx):
        return {}
    cache, name = get_cache_manager(compiled.hash), "unpacked.ptx"
    path = cache.get_file(name) or cache.put(PACKED.sub(IN_HALVES, ptx), name, binary=False)
    return {"ir_override": path}
