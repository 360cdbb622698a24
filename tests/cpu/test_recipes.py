import math

import numpy as np
import pytest

from bittrue import Error
from bittrue.cpu import ISAS, recipes
from bittrue.cpu.kernels.kernel import argument_table
from bittrue.cpu.plan import context
from bittrue.cpu.plan.memory import Constants, allocate
from bittrue.cpu.plan.steps import make_plan
from bittrue.cpu.plan.tape import Tape, larger, lifted
from tests.cpu.harness import PADDED
from tests.every_operator import every_operator
from tests.random_graphs import Builder, random_graph
from tests.random_layers import random_mobile_graph


@pytest.fixture(autouse=True)
def plans(monkeypatch):
    """Those that were made. Nothing is compiled: a call's template stands for its code."""
    made = []
    monkeypatch.setattr(context, "SHARED_CYCLES", 5000)
    monkeypatch.setattr(recipes, "compile_kernels", lambda templates, *_: templates)
    monkeypatch.setattr(recipes, "make_plan", lambda *given: made.append(1) or make_plan(*given))
    return made


def assert_replays_are_plans(graph, shape, isa, count):
    """Gives the templates of each size."""
    book, constants, rng = (
        recipes.Recipes(graph, isa, 3, allocate),
        Constants(),
        np.random.default_rng(0),
    )
    templates = []
    for _ in range(count):
        sample = (*shape[:2], *rng.integers(1, rng.choice([12, 150]), len(shape) - 2).tolist())
        try:
            plan = make_plan(graph, graph.bind([sample]), isa, 3, constants)
        except Error:
            with pytest.raises(Error):
                book.program((sample,))
            continue
        program = book.program((sample,))
        templates.append(tuple(call.library for call in program.calls))
        assert templates[-1] == tuple(step.template for step in plan.steps)
        arguments, _ = argument_table([step.arguments for step in plan.steps])
        assert program.arguments.tolist() == arguments
        assert program.portions.tolist() == [step.portions for step in plan.steps]
        assert program.shaped.tobytes() == plan.shaped.tobytes()
        assert (program.arena_bytes, program.scratch_bytes) == (
            plan.arena_bytes,
            plan.scratch_bytes,
        )
    return templates


@pytest.mark.parametrize("make", [random_graph, random_mobile_graph])
@pytest.mark.parametrize("seed", range(3, 120, 4))
def test_a_replay_equals_a_plan_from_scratch(seed, make):
    isa = list(ISAS.values())[seed // 4 % len(ISAS)]
    assert_replays_are_plans(*make(seed), isa, 12)


@pytest.mark.parametrize("isa", ISAS.values(), ids=ISAS)
def test_every_operator_replays_and_keeps_its_code(isa, plans):
    graph, sample = every_operator(1)
    templates = assert_replays_are_plans(graph, sample.shape, isa, 30)
    assert len(set(templates)) == 1
    assert len(plans) < len(templates) / 2


def test_one_plan_serves_many_sizes_and_few_are_kept(plans, monkeypatch):
    b = Builder(0, free=True)
    codes = b.convolution(b.input((1, 8, 9, 9), "uint8"), PADDED, 24, "uint8")
    book = recipes.Recipes(b.graph(b.winograd(codes, "F4i")), ISAS["avx2"], 2, allocate)
    for size in range(5, 100):
        book.program(((1, 8, size, 2 * size + 1),))
    assert len(plans) == 1
    monkeypatch.setattr(recipes, "REMEMBERED_RECIPES", 2)
    monkeypatch.setattr(Tape, "replay", _only_own)
    for size in range(5, 10):
        book.program(((1, 8, size, size),))
    assert len(book._recipes) == 2


def _only_own(tape, sizes, replay=Tape.replay):
    return replay(tape, sizes) if sizes == [each.value for each in tape.inputs] else None


@pytest.mark.parametrize(
    "use",
    [
        lambda n: 7 - n * 3 + 20 // n - n % 4 + math.ceil(n / 5),
        lambda n: max(n, 8),
        lambda n: larger(n, 8),
        lambda n: n % 3 or 5,
        lambda n: len(range(n)),
        lambda n: int(float(n)),
        lambda n: {6: 1}.get(n, 2),
        lambda n: 1 if (n, 2) != (9, 2) else 0,
        lambda n: lifted(np.sum)(np.arange(3) * n),
        lambda n: lifted(divmod)(n, 4)[1],
    ],
)
def test_a_replay_is_right_or_refused(use):
    tape = Tape([6])
    read = tape.reader([use(*tape.inputs)])
    assert read(tape.replay([6])) == use(6)
    for size in range(1, 12):
        values = tape.replay([size])
        assert values is None or read(values) == use(size)
