"""All that running a graph at one shape takes: code, constants, and the driver's table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.driver import Row
from bittrue.cpu.kernels.kernel import ENTRY
from bittrue.cpu.llvm.library import Library
from bittrue.graph import Shape


@dataclass(frozen=True)
class Call:
    """One step, as it is at every shape."""

    layer: str
    library: Library
    start: int  # of its arguments, in bytes


@dataclass(frozen=True, eq=False)
class Program:
    """It refers to no graph, and keeps little of its plan: a model with free sizes has hundreds."""

    calls: list[Call]
    arguments: Array  # int64, as is the next
    portions: Array  # of each call for each thread; 0 if one thread runs it all
    constants: Array  # bytes, as is the next
    shaped: Array
    arena_bytes: int
    scratch_bytes: int  # for each thread
    ports: list[tuple[Shape, str]]  # a sample's shape and type, as in `Graph.ports`
    outputs: list[int]  # among the ports
    suspects: list[str]  # for each layer, the tensor that is at fault if it meets a NaN

    @cached_property
    def table(self) -> Array:
        table = np.zeros((len(self.calls), len(Row)), np.int64)
        table[:, Row.KERNEL] = [call.library.addresses[ENTRY] for call in self.calls]
        table[:, Row.ARGUMENTS] = [call.start for call in self.calls]
        table[:, Row.ARGUMENTS] += self.arguments.ctypes.data
        table[:, Row.PORTIONS] = self.portions
        table[:-1, Row.NEXT_CODE] = table[1:, Row.KERNEL]
        table[:-1, Row.NEXT_BYTES] = [call.library.code_bytes for call in self.calls[1:]]
        return table
