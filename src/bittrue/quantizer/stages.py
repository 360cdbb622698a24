"""Running trial graphs in stages. They differ in few layers, so most stages are known already."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import accumulate

from bittrue.arith.lanes import Array
from bittrue.graph import Graph, Linear, Tensor
from bittrue.graph.operator import ACTIVATIONS
from bittrue.graph.tensor import without
from bittrue.quantizer.crew import Crew, Job

Runner = Callable[[Sequence[Array]], list[Array]]
Values = Sequence[Sequence[Array]]  # each sample's tensors

LONG_STAGE = 16  # layers with weights


def split(graph: Graph) -> list[Graph]:
    """Each stage passes one small tensor to the next.

    A stage costs two copies and their code, so there is one for each size of map, or long stretch.
    """
    waists = list(_waists(graph))
    sizes = [math.prod(size or 1 for size in tensor.shape) for _, tensor in waists]
    layers = [0, *accumulate(isinstance(operator, Linear) for operator in graph.operators)]
    stages, start, inputs = list[Graph](), 0, graph.inputs
    for index, (end, tensor) in enumerate(waists):
        is_smallest = sizes[index] == min(sizes[max(index - 1, 0) : index + 2])
        least = LONG_STAGE if stages and _map_sizes(tensor) == _map_sizes(inputs[0]) else 1
        if is_smallest and layers[start] + least <= layers[end] < layers[-1]:
            stages.append(Graph(inputs, (tensor,), graph.operators[start:end]))
            start, inputs = end, (tensor,)
    return [*stages, Graph(inputs, graph.outputs, graph.operators[start:])]


def _map_sizes(tensor: Tensor) -> tuple[int | None, ...]:
    return without(tensor.shape, tensor.axis)


def _waists(graph: Graph) -> Iterator[tuple[int, Tensor]]:
    """Where one activation is all that the rest needs: the count of layers so far, and that."""
    last_read = {t: end for end, op in enumerate(graph.operators, 1) for t in op.inputs}
    last_read |= dict.fromkeys(graph.outputs, len(graph.operators) + 1)
    needed_until = max(last_read.get(tensor, 0) for tensor in graph.inputs)
    for end, operator in enumerate(graph.operators, 1):
        tensor, *others = operator.outputs
        if needed_until <= end and not others and tensor.dtype in ACTIVATIONS and tensor.shape[0]:
            yield end, tensor
        needed_until = max(needed_until, *(last_read.get(t, 0) for t in operator.outputs))


class _Recent[T]:
    """For each place in the order of stages, the entries that were last used."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, threading.Lock()
        self._places: defaultdict[int, dict[Hashable, T]] = defaultdict(dict)

    def get(self, place: int, key: Hashable) -> T | None:
        entry = self._places[place].get(key)
        return None if entry is None else self.put(place, key, entry)

    def put(self, place: int, key: Hashable, entry: T) -> T:
        with self._lock:
            entries = self._places[place]
            entries.pop(key, None)
            entries[key] = entry
            if len(entries) > self._most:
                del entries[next(iter(entries))]
        return entry


class Stages:
    """Runs graphs on the same feeds, and keeps the code and results of `most` forms of a stage."""

    def __init__(
        self, load: Callable[[Graph], Runner], feeds: Values, crew: Crew, most: int
    ) -> None:
        self._load, self._feeds, self._crew = load, feeds, crew
        self._runners, self._values = _Recent[Job[Runner]](most), _Recent[Values](most)

    def run(self, graph: Graph) -> Values:
        """From after the last stage whose results are known. Several threads may call it."""
        stages, crew = split(graph), self._crew
        keys = [(stage.operators, stage.outputs) for stage in stages]
        first, values = 0, self._feeds
        for place in range(len(stages)):
            if (known := self._values.get(place, tuple(keys[: place + 1]))) is not None:
                first, values = place + 1, known
        runners = {
            place: self._runners.get(place, keys[place])
            or self._runners.put(place, keys[place], crew.start(partial(self._load, stages[place])))
            for place in range(first, len(stages))
        }
        for place, runner in runners.items():
            run = crew.result(runner)
            # The first call on free sizes compiles, which two threads would both do.
            alone = int(stages[place].has_free_sizes)
            values = [*map(run, values[:alone]), *crew.map(run, values[alone:])]
            self._values.put(place, tuple(keys[: place + 1]), values)
        return values
