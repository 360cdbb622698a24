"""Running an integer graph in generated code: one native call for a batch."""

import math
import threading
import time
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu.driver import Job, driver
from bittrue.cpu.isa import Isa
from bittrue.cpu.plan.memory import (
    ARENA,
    CONSTANTS,
    FAULTS,
    FIRST_PORT,
    SHAPED,
    Allocator,
    Constants,
    allocate,
)
from bittrue.cpu.plan.steps import make_plan
from bittrue.cpu.program import Program
from bittrue.cpu.team import TEAM
from bittrue.errors import Error
from bittrue.graph import Graph, Linear, Shape

REMEMBERED_SHAPES = 1024


class _Programs:
    """A graph's packed constants, and its program for any input shapes."""

    def __init__(self, graph: Graph, isa: Isa, threads: int, allocator: Allocator) -> None:
        self.graph, self.isa, self.threads, self.allocator = graph, isa, threads, allocator
        self.memory: Array | None = None
        weights = sum(layer.weights.size for layer in graph.operators if isinstance(layer, Linear))
        self._constants, self._lock = Constants(room=2 * weights), threading.Lock()

    def make(self, input_shapes: tuple[Shape, ...]) -> Program:
        shapes = self.graph.bind(input_shapes)
        with self._lock:
            plan = make_plan(self.graph, shapes, self.isa, self.threads, self._constants)
            if self.memory is None:
                self.memory = self._constants.gather(self.allocator)
        return Program(plan, self.isa, self.allocator)


class _Workspace:
    """The memory that one call writes. It grows to the largest need that it has met."""

    def __init__(self, programs: _Programs, ports: int) -> None:
        self._programs, bases = programs, FIRST_PORT + ports
        self._memory: Array = np.empty(0, np.uint8)
        self._tables = np.zeros(bases * programs.threads, np.int64)
        self.faults = np.zeros(len(programs.graph.operators) + 1, np.int64)
        self.job = np.zeros(Job.BASES + 3 * bases, np.int64)
        self.address: int = self.job.ctypes.data
        self.bases = self.job[Job.BASES :].reshape(bases, 3)
        self.job[[Job.BASE_COUNT, Job.BASE_TABLES]] = bases, self._tables.ctypes.data
        self.bases[FAULTS, 0] = self.faults.ctypes.data
        self._prepared: tuple[Program, int] | None = None

    def prepare(self, program: Program, arenas: int) -> None:
        if self._prepared == (program, arenas):
            return
        self._prepared, programs = None, self._programs
        scratch = program.scratch_bytes * programs.threads
        size = scratch + arenas * program.arena_bytes
        if self._memory.size < size:
            self._memory = programs.allocator(size)
        start = self._memory.ctypes.data
        assert programs.memory is not None
        self.job[[Job.STEPS, Job.STEP_COUNT]] = program.table.ctypes.data, len(program.table)
        self.job[[Job.SCRATCH, Job.SCRATCH_PITCH]] = start, program.scratch_bytes
        self.bases[CONSTANTS, 0] = programs.memory.ctypes.data
        self.bases[SHAPED, 0] = program.shaped.ctypes.data
        self.bases[ARENA] = start + scratch, 0, program.arena_bytes
        self.bases[FIRST_PORT:, 1] = [
            math.prod(s) * np.dtype(t.dtype).itemsize for t, s in program.ports.items()
        ]
        self._prepared = program, arenas


class CpuExecutor:
    """Safe to call from several threads. `allocator` supplies constants and workspaces."""

    def __init__(
        self, graph: Graph, isa: Isa, threads: int, allocator: Allocator = allocate
    ) -> None:
        self.graph, self._threads, self._native = graph, threads, driver()
        self._programs = _Programs(graph, isa, threads, allocator)
        self.program = lru_cache(REMEMBERED_SHAPES)(self._programs.make)
        ports = graph.ports
        self._made = ports[len(graph.inputs) :]
        self._outputs = [ports.index(tensor) for tensor in graph.outputs]
        self._idle: list[_Workspace] = []
        if not graph.has_free_sizes:
            self.program(tuple(tensor.shape for tensor in graph.inputs))

    def run(self, batches: Sequence[Array]) -> list[Array]:
        workspace, _, arrays = self._start(batches)
        self._call(workspace)
        if np.count_nonzero(workspace.faults):
            layer = self.graph.operators[int(workspace.faults.argmax())]
            raise Error(f"{layer.input.name!r} holds NaN or infinity")
        self._idle.append(workspace)
        return [arrays[index] for index in self._outputs]

    def time_layers(self, sample: Sequence[Array], repeats: int) -> dict[str, float]:
        """Each layer's median seconds while all run in order, so with caches as in a real call."""
        workspace, program, _arrays = self._start(sample)
        steps = program.layers
        times = np.zeros((repeats, len(steps) + 1))  # the last call is empty: a call's own cost
        for repeat, index in np.ndindex(times.shape):
            workspace.job[Job.STEPS] = program.table[index:].ctypes.data
            workspace.job[Job.STEP_COUNT] = index < len(steps)
            start = time.perf_counter()
            self._call(workspace)
            times[repeat, index] = time.perf_counter() - start
        *medians, overhead = np.median(times, axis=0)
        seconds = dict.fromkeys((layer.name for layer in self.graph.operators), 0.0)
        makers = {layer.output.name: layer.name for layer in self.graph.operators}
        for owner, median in zip(steps, medians, strict=True):
            name = owner if owner in seconds else makers.get(owner)
            if name is not None:
                seconds[name] += max(float(median - overhead), 0)
        return seconds

    def _start(self, batches: Sequence[Array]) -> tuple[_Workspace, Program, list[Array]]:
        """A workspace that is ready for these inputs, and the arrays that it points to."""
        samples, shapes = self.graph.sample_shapes(batches)
        program = self.program(shapes)
        arrays = [
            np.ascontiguousarray(b, t.dtype)
            for b, t in zip(batches, self.graph.inputs, strict=True)
        ]
        for tensor in self._made:
            first, *rest = program.ports[tensor]
            arrays.append(self.new_output((samples * first, *rest), tensor.dtype))
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = _Workspace(self._programs, len(arrays))
        workspace.prepare(program, self._threads if samples >= self._threads else 1)
        for base, array in enumerate(arrays, FIRST_PORT):
            workspace.bases[base, 0] = array.ctypes.data
        workspace.job[Job.SAMPLES] = samples
        return workspace, program, arrays

    def new_output(self, shape: Shape, dtype: str) -> Array:
        return np.empty(shape, dtype)

    def _call(self, workspace: _Workspace) -> None:
        """With the team if it is free; a call that finds it busy runs alone."""
        job, lock = workspace.job, TEAM.lock
        if self._threads == 1 or not lock.acquire(blocking=False):
            job[Job.THREADS] = 1
            self._native.run(workspace.address)
            return
        try:
            job[Job.THREADS], job[Job.MAILBOXES] = self._threads, TEAM.address
            TEAM.wake(self._threads)
            self._native.run(workspace.address)
        finally:
            lock.release()
