"""Each layer's time in generated code."""

import statistics
import timeit
from collections.abc import Sequence

from bittrue.arith.lanes import Array
from bittrue.cpu import CpuExecutor, choose_isa
from bittrue.graph import FloatSegment, Graph
from bittrue.model.engine import Engine, Runner, run_segments


def time_layers(
    graph: Graph, batches: Sequence[Array], engine: Engine, repeats: int
) -> dict[str, float]:
    seconds: dict[str, float] = {}

    def load(part: Graph | FloatSegment) -> Runner:
        def run_integers(sample: Sequence[Array]) -> list[Array]:
            assert isinstance(part, Graph)
            executor = CpuExecutor(part, choose_isa(engine.isa), engine.threads)
            seconds.update(executor.time_layers(sample, repeats))
            return executor.run(sample)

        def run_floats(sample: Sequence[Array]) -> list[Array]:
            assert isinstance(part, FloatSegment)
            run = engine.load_segment(part)
            seconds[part.name] = statistics.median(
                timeit.repeat(lambda: run(sample), repeat=repeats, number=1)
            )
            return run(sample)

        return run_integers if isinstance(part, Graph) else run_floats

    run_segments(graph, load)(next(graph.split(batches)))
    return seconds
