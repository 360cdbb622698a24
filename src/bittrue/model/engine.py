"""Running a graph on a back end, with ONNX Runtime for its float segments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu import MOST_THREADS, CpuExecutor, choose_isa, usable_cpus
from bittrue.errors import require, require_choice
from bittrue.forking import delaying_forks
from bittrue.graph import FloatSegment, Graph
from bittrue.model.selfcheck import checked_isa, require_sound_gpu
from bittrue.reference import ReferenceExecutor

Runner = Callable[[Sequence[Array]], list[Array]]


@dataclass(frozen=True)
class Engine:
    backend: str
    isa: str | None
    threads: int
    asked_isa: str | None = None  # another host chooses anew what was left open
    asked_threads: int | None = None

    @classmethod
    @delaying_forks()
    def choose(
        cls, backend: str = "cpu", isa: str | None = None, threads: int | None = None
    ) -> "Engine":
        require_choice("backend", backend, ("cpu", "cuda", "reference"))
        asked, threads = threads, usable_cpus() if threads is None else threads
        valid = isinstance(threads, Integral) and 1 <= threads <= MOST_THREADS
        require(valid, f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}")
        require(backend == "cpu" or isa is None, f"isa is for the cpu back end, not for {backend}")
        chosen = checked_isa(isa, int(threads)).name if backend == "cpu" else None
        return cls(backend, chosen, int(threads), isa, asked)

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine.choose, (self.backend, self.asked_isa, self.asked_threads)

    def load(self, graph: Graph) -> Runner:
        if graph.float_segments:
            return run_segments(graph, self.load_segment)
        return self.load_segment(graph)

    @delaying_forks()
    def load_segment(self, part: Graph | FloatSegment) -> Runner:
        if isinstance(part, FloatSegment):
            return self._load_float(part)
        if self.backend == "reference":
            return delaying_forks()(ReferenceExecutor(part).run)
        if self.backend == "cuda":
            from bittrue.gpu import GpuExecutor, require_device

            require_sound_gpu(device := require_device())
            return GpuExecutor(part, device).run
        return CpuExecutor(part, choose_isa(self.isa), self.threads).run

    def _load_float(self, segment: FloatSegment) -> Runner:
        from bittrue.importer.session import float_session, run_session

        session = float_session(segment.onnx.tobytes(), self.threads, spin=False)
        names = [tensor.name for tensor in segment.inputs]

        @delaying_forks()
        def run(inputs: Sequence[Array]) -> list[Array]:
            for name, values in zip(names, inputs, strict=True):
                require(not np.isnan(values).any(), f"{name!r} holds NaN")
            results = run_session(session, dict(zip(names, inputs, strict=True)))
            return [results[tensor.name] for tensor in segment.outputs]

        return run


def run_segments(graph: Graph, load: Callable[[Graph | FloatSegment], Runner]) -> Runner:
    """Float segments are made for one sample, so each sample goes through all parts in turn."""
    parts = [(part, load(part)) for part in graph.segments()]

    def run_sample(sample: Sequence[Array]) -> list[Array]:
        values = dict(zip(graph.inputs, sample, strict=True))
        for part, run_part in parts:
            values |= zip(part.outputs, run_part([values[t] for t in part.inputs]), strict=True)
        return [values[tensor] for tensor in graph.outputs]

    def run(batches: Sequence[Array]) -> list[Array]:
        require(
            all(isinstance(batch, np.ndarray) for batch in batches),
            "float operators and traces run on the CPU, so give NumPy arrays, not GPU tensors",
        )
        results = map(run_sample, graph.split(batches))
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]

    return run
