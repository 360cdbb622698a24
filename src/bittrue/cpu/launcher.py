"""Running programs: one native call for a batch.

That call pushes the interpreter out of every cache, so each function on the way to it costs
microseconds. The usual way therefore calls few.
"""

import ctypes
import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.driver import Job, driver
from bittrue.cpu.plan.memory import (
    ARENA,
    CONSTANTS,
    FAULTS,
    FIRST_PORT,
    SHAPED,
    Allocator,
    allocate,
)
from bittrue.cpu.program import Program
from bittrue.cpu.team import TEAM
from bittrue.errors import Error
from bittrue.forking import delaying_forks
from bittrue.graph import Graph, Shape, Tensor

DATA_FIELD = object.__basicsize__  # where NumPy's ABI keeps the address of an array's values
THREADS_WORD, MAILBOXES_WORD = int(Job.THREADS), int(Job.MAILBOXES)
FIRST_PORT_WORD = Job.BASES + 3 * FIRST_PORT
_read_address = ctypes.c_void_p.from_address


class _Workspace:
    """The memory that one call writes. It grows to the largest need that it has met."""

    # These follow from the inputs' shapes, so a call like the last need not work them out.
    program: Program
    input_types: list[np.dtype]
    outputs: list[tuple[Shape, np.dtype]]
    wants_team: bool

    def __init__(self, program: Program, threads: int, allocator: Allocator) -> None:
        self._threads, self._allocator, bases = threads, allocator, FIRST_PORT + len(program.ports)
        self._memory: Array = np.empty(0, np.uint8)
        self._tables = np.zeros(bases * threads, np.int64)
        self.no_faults = bytes(8 * len(program.suspects) + 8)
        self.faults = bytearray(self.no_faults)
        self.job = np.zeros(Job.BASES + 3 * bases, np.int64)
        self.words, self.address = self.job.data, ctypes.c_void_p(self.job.ctypes.data)
        self.bases = self.job[Job.BASES :].reshape(bases, 3)
        self.job[[Job.BASE_COUNT, Job.BASE_TABLES]] = bases, self._tables.ctypes.data
        self.bases[FAULTS, 0] = np.frombuffer(self.faults).ctypes.data
        self.input_shapes: list[Shape] | None = None

    def prepare(self, program: Program, samples: int, input_shapes: list[Shape]) -> None:
        table, ports, inputs = program.table, program.ports, len(input_shapes)
        arenas = self._threads if samples >= self._threads else 1
        scratch = program.scratch_bytes * self._threads
        size = scratch + arenas * program.arena_bytes
        if self._memory.size < size:
            self._memory = self._allocator(size)
        start = self._memory.ctypes.data
        self.job[[Job.STEPS, Job.STEP_COUNT, Job.SAMPLES]] = table.ctypes.data, len(table), samples
        self.job[[Job.SCRATCH, Job.SCRATCH_PITCH]] = start, program.scratch_bytes
        self.bases[CONSTANTS, 0] = program.constants.ctypes.data
        self.bases[SHAPED, 0] = program.shaped.ctypes.data
        self.bases[ARENA] = start + scratch, 0, program.arena_bytes
        self.bases[FIRST_PORT:, 1] = [
            math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in ports
        ]
        self.program, self.input_shapes = program, input_shapes
        self.input_types = [np.dtype(kind) for _, kind in ports[:inputs]]
        self.outputs = [
            ((samples * shape[0], *shape[1:]), np.dtype(kind)) for shape, kind in ports[inputs:]
        ]
        self.wants_team = self._threads > 1 and (arenas > 1 or bool(program.portions.any()))


class Launcher:
    """Safe to call from several threads. `program` gives the one for a sample's input shapes."""

    new_output: Callable[[Shape, np.dtype], Array] = np.empty

    def __init__(
        self,
        inputs: tuple[Tensor, ...],
        program: Callable[[tuple[Shape, ...]], Program],
        threads: int,
        allocator: Allocator = allocate,
    ) -> None:
        self.program, self._threads, self._allocator = program, threads, allocator
        self._entrance, self._native = Graph(inputs, inputs, ()), driver()
        self._idle: list[_Workspace] = []

    def run(self, batches: Sequence[Array]) -> list[Array]:
        workspace, arrays = self._start(batches)
        self._call(workspace)
        program = workspace.program
        if workspace.faults != workspace.no_faults:
            layer = np.frombuffer(workspace.faults, np.int64).argmax()
            raise Error(f"{program.suspects[layer]!r} holds NaN or infinity")
        self._idle.append(workspace)
        return [arrays[index] for index in program.outputs]

    def time_steps(self, sample: Sequence[Array], repeats: int) -> list[tuple[str, float]]:
        """Each step's owner and median seconds while all run in order, so with real caches."""
        workspace, _arrays = self._start(sample)
        calls, table = workspace.program.calls, workspace.program.table
        times = np.zeros((repeats, len(calls) + 1))  # the last call is empty: a call's own cost
        for repeat, index in np.ndindex(times.shape):
            workspace.job[Job.STEPS] = table[index:].ctypes.data
            workspace.job[Job.STEP_COUNT] = index < len(calls)
            start = time.perf_counter()
            self._call(workspace)
            times[repeat, index] = time.perf_counter() - start
        *medians, overhead = np.median(times, axis=0)
        return [(c.layer, max(float(m - overhead), 0)) for c, m in zip(calls, medians, strict=True)]

    def _start(self, batches: Sequence[Array]) -> tuple[_Workspace, list[Array]]:
        """A workspace that is ready for these inputs, and the arrays that it points to."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = None
        if workspace is None or workspace.input_shapes != [batch.shape for batch in batches]:
            workspace = self._prepared(workspace, batches)
        arrays, word = [], FIRST_PORT_WORD
        for n, dtype in enumerate(workspace.input_types):
            arrays.append(np.ascontiguousarray(batches[n], dtype))
        for shape, dtype in workspace.outputs:
            arrays.append(self.new_output(shape, dtype))
        for array in arrays:
            workspace.words[word] = _read_address(id(array) + DATA_FIELD).value or 0
            word += 3
        return workspace, arrays

    @delaying_forks()
    def _prepared(self, workspace: _Workspace | None, batches: Sequence[Array]) -> _Workspace:
        """For a new size, this plans and compiles."""
        samples, shapes = self._entrance.sample_shapes(batches)
        program = self.program(shapes)
        workspace = workspace or _Workspace(program, self._threads, self._allocator)
        workspace.prepare(program, samples, [batch.shape for batch in batches])
        return workspace

    def _call(self, workspace: _Workspace) -> None:
        """With the team if it is free; a call that finds it busy runs alone."""
        lock = TEAM.lock
        if not workspace.wants_team or not lock.acquire(False):
            workspace.words[THREADS_WORD] = 1
            self._native.run(workspace.address)
            return
        try:
            workspace.words[THREADS_WORD] = self._threads
            workspace.words[MAILBOXES_WORD] = TEAM.address
            TEAM.wake(self._threads)
            self._native.run(workspace.address)
        finally:
            lock.release()
