"""Each distinct kernel's code, compiled once."""

import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from bittrue.cpu.host import cached_object
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import ENTRY, Kernel, emit_module
from bittrue.cpu.llvm.library import Library

MOST_COMPILERS = 4  # about a third of the work is serial


@lru_cache(2048)
def compile_kernel(template: Kernel, isa: Isa) -> Library:
    code = cached_object(repr((template, isa)), isa.machine, lambda: emit_module(template, isa))
    return Library(code, ENTRY)


def compile_kernels(templates: Sequence[Kernel], isa: Isa, threads: int) -> list[Library]:
    """On plain threads, since a pool refuses work once the main thread has ended."""
    waiting, done = deque(dict.fromkeys(templates)), dict[Kernel, Library]()

    def work() -> None:
        with suppress(Exception):  # nothing is left, or the last line will meet the fault again
            while template := waiting.popleft():
                done[template] = compile_kernel(template, isa)

    helpers = []
    try:
        with suppress(RuntimeError):  # no thread can be started
            for _ in range(min(threads, len(waiting), MOST_COMPILERS) - 1):
                helper = threading.Thread(target=work, name="bittrue compiler")
                helper.start()
                helpers.append(helper)
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            helper.join()
    return [done.get(template) or compile_kernel(template, isa) for template in templates]
