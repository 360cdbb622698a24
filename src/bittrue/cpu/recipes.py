"""A graph's program for any input shapes. One plan serves all sizes that it would treat alike."""

import threading
from collections.abc import Sequence
from itertools import islice

from bittrue.arith.lanes import Array
from bittrue.cpu.compiling import compile_kernels
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import argument_table
from bittrue.cpu.plan.memory import Allocator, Constants, placed
from bittrue.cpu.plan.steps import Plan, make_plan
from bittrue.cpu.plan.tape import Tape
from bittrue.cpu.program import Call, Program
from bittrue.graph import Graph, Linear, Shape, Tensor

REMEMBERED_RECIPES = 16

Shapes = dict[Tensor, Shape]


class _Sizes:
    """Every tensor's free sizes on a tape. Those that are equal along an axis are one input."""

    def __init__(self, shapes: Shapes) -> None:
        self._places = [(t, axis) for t in shapes for axis, n in enumerate(t.shape) if n is None]
        groups: dict[tuple[int, int], int] = {}
        self._groups = [
            groups.setdefault((axis, shapes[tensor][axis]), len(groups))
            for tensor, axis in self._places
        ]
        self._leaders = [self._groups.index(group) for group in groups.values()]
        self.tape = Tape([size for _, size in groups])
        traced = {tensor: list(shape) for tensor, shape in shapes.items()}
        for (tensor, axis), group in zip(self._places, self._groups, strict=True):
            traced[tensor][axis] = self.tape.inputs[group]
        self.traced = {tensor: tuple(shape) for tensor, shape in traced.items()}

    def inputs(self, shapes: Shapes) -> Sequence[int] | None:
        """For a replay at these shapes, unless a group's sizes differ there."""
        sizes = [shapes[tensor][axis] for tensor, axis in self._places]
        inputs = [sizes[leader] for leader in self._leaders]
        return inputs if sizes == [inputs[group] for group in self._groups] else None


class _Recipe:
    """A compiled plan whose numbers are on a tape."""

    def __init__(self, sizes: _Sizes, plan: Plan, isa: Isa, compilers: int) -> None:
        self.sizes, tape, steps = sizes, sizes.tape, plan.steps
        libraries = compile_kernels([step.template for step in steps], isa, compilers)
        arguments, starts = argument_table([step.arguments for step in steps])
        self.calls = list(map(Call, (step.layer for step in steps), libraries, starts))
        self.arguments = tape.reader(arguments)
        self.portions = tape.reader([step.portions for step in steps])
        self.shaped, self.arena_bytes = tape.slot(plan.shaped), tape.slot(plan.arena_bytes)
        self.scratch_bytes = plan.scratch_bytes


class Recipes:
    """Safe to call from several threads."""

    def __init__(
        self, graph: Graph, isa: Isa, threads: int, allocator: Allocator, compilers: int = 1
    ) -> None:
        self._graph, self._isa, self._threads, self._allocator = graph, isa, threads, allocator
        self._compilers = compilers
        self._outputs = [graph.ports.index(tensor) for tensor in graph.outputs]
        self._suspects = [layer.input.name if layer.inputs else "" for layer in graph.operators]
        weights = sum(layer.weights.size for layer in graph.operators if isinstance(layer, Linear))
        self._constants, self._lock = Constants(room=2 * weights), threading.Lock()
        self._memory: Array | None = None
        self._recipes: list[_Recipe] = []  # the latest to serve comes first

    def program(self, input_shapes: tuple[Shape, ...]) -> Program:
        shapes = self._graph.bind(input_shapes)  # the proofs are never replayed
        for recipe in self._recipes:
            if program := self._follow(recipe, shapes):
                return program
        program = self._follow(self._plan(shapes), shapes)
        assert program is not None
        return program

    def _plan(self, shapes: Shapes) -> _Recipe:
        sizes = _Sizes(shapes)
        with self._lock:
            plan = make_plan(self._graph, sizes.traced, self._isa, self._threads, self._constants)
            if self._memory is None:
                self._memory = self._constants.gather(self._allocator)
        return _Recipe(sizes, plan, self._isa, self._compilers)

    def _follow(self, recipe: _Recipe, shapes: Shapes) -> Program | None:
        inputs = recipe.sizes.inputs(shapes)
        values = None if inputs is None else recipe.sizes.tape.replay(inputs)
        if values is None:
            return None
        others = (each for each in self._recipes if each is not recipe)
        self._recipes = [recipe, *islice(others, REMEMBERED_RECIPES - 1)]
        assert self._memory is not None
        return Program(
            calls=recipe.calls,
            arguments=recipe.arguments(values),
            portions=recipe.portions(values),
            constants=self._memory,
            shaped=placed(values[recipe.shaped], self._allocator),
            arena_bytes=values[recipe.arena_bytes],
            scratch_bytes=recipe.scratch_bytes,
            ports=[(shapes[tensor], tensor.dtype) for tensor in self._graph.ports],
            outputs=self._outputs,
            suspects=self._suspects,
        )
