"""Running an integer graph in generated code."""

from collections.abc import Sequence
from functools import lru_cache
from typing import cast

from bittrue.arith.lanes import Array
from bittrue.cpu.isa import Isa
from bittrue.cpu.launcher import Launcher
from bittrue.cpu.plan.memory import Allocator, allocate
from bittrue.cpu.program import Program
from bittrue.cpu.recipes import Recipes
from bittrue.graph import Graph, Shape

REMEMBERED_SHAPES = 1024


class CpuExecutor(Launcher):
    """Safe to call from several threads. `allocator` supplies constants and workspaces.

    It compiles on as many threads as it runs on, unless `compilers` says otherwise.
    """

    def __init__(
        self,
        graph: Graph,
        isa: Isa,
        threads: int,
        allocator: Allocator = allocate,
        compilers: int = 0,
    ) -> None:
        recipes = Recipes(graph, isa, threads, allocator, compilers or threads)
        program = lru_cache(REMEMBERED_SHAPES)(recipes.program)
        super().__init__(graph.inputs, program, threads, allocator)
        self.graph = graph
        if not graph.has_free_sizes:
            self.only_program()

    def only_program(self) -> Program:
        """Of a graph whose sizes are fixed."""
        return self.program(tuple(cast(Shape, tensor.shape) for tensor in self.graph.inputs))

    def time_layers(self, sample: Sequence[Array], repeats: int) -> dict[str, float]:
        """Each layer's median seconds, with those of the steps that prepare maps for it."""
        seconds, spent = dict.fromkeys((layer.name for layer in self.graph.operators), 0.0), 0.0
        for owner, median in self.time_steps(sample, repeats):
            spent += median
            if owner in seconds:
                seconds[owner], spent = seconds[owner] + spent, 0.0
        return seconds
