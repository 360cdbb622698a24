"""Building and judging candidate graphs, each once and several at a time."""

from collections import deque
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import replace
from functools import partial

from bittrue.graph import Graph
from bittrue.importer.nodes import Conv
from bittrue.quantizer.builder import Recipe
from bittrue.quantizer.crew import Job
from bittrue.quantizer.judge import Score, Verdict, judge
from bittrue.quantizer.lowering import build
from bittrue.quantizer.options import DIRECT
from bittrue.quantizer.selection import Choice
from bittrue.quantizer.stages import Runner, Stages

LARGE_MODEL = 1 << 25  # weights; past this, memory allows only one packed copy of them
FORMS_OF_A_STAGE = 3  # the two that a search mixes, and the latest mixture


class Trials:
    def __init__(
        self, recipe: Recipe, load: Callable[[Graph], Runner], progress: Callable[[int], None]
    ) -> None:
        self._recipe, self._progress, source = recipe, progress, recipe.source
        is_large = sum(n.weights.size for n in source.nodes if isinstance(n, Conv)) > LARGE_MODEL
        feeds = [[inputs[port.name] for port in source.inputs] for inputs, _ in recipe.seen.trials]
        self._stages = Stages(load, feeds, recipe.crew, 1 if is_large else FORMS_OF_A_STAGE)
        self._at_once = 1 if is_large else 2  # one's planning overlaps the other's running
        self._jobs: dict[Hashable, Job[Score]] = {}
        self._latest: deque[Job[Score]] = deque()  # those that may be under way

    def start(self, choice: Choice, wide: frozenset[str]) -> Verdict:
        """One thread builds them all, so that they share their layers."""
        crew = self._recipe.crew
        key = frozenset(pair for pair in choice.items() if pair[1] != DIRECT), wide
        if key not in self._jobs:
            self._progress(len(self._jobs))
            if len(self._latest) == self._at_once:
                crew.wait(self._latest.popleft())
            self._jobs[key] = crew.start(partial(self._judge, build(self._recipe, choice, wide)))
            self._latest.append(self._jobs[key])
        return partial(crew.result, self._jobs[key])

    def varied(self, plain: bool = False, **options: object) -> "Trials":
        """Trials under other options, which take their turns with these."""
        changed = replace(self._recipe.options, **options)  # type: ignore[arg-type]
        other = copy(self)
        other._recipe, other._jobs = replace(self._recipe, options=changed, plain=plain), {}
        return other

    def _judge(self, graph: Graph) -> Score:
        source, tensors = self._recipe.source, {tensor.name: tensor for tensor in graph.tensors}
        outputs = self._stages.run(replace(graph, outputs=tuple(tensors[n] for n in source.judged)))
        return judge(source, outputs, self._recipe.seen.trials)
