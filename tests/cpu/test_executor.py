import os
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

from bittrue import Error
from bittrue.cpu import CpuExecutor, choose_isa
from bittrue.cpu.kernels.kernel import Buffer
from bittrue.cpu.plan import context
from bittrue.cpu.plan.memory import ARENA, place_buffers
from bittrue.cpu.team import TEAM
from bittrue.reference import ReferenceExecutor
from tests.random_graphs import Builder, random_input


@pytest.fixture(scope="module")
def graph():
    b = Builder(5)
    codes = b.quantize(b.input((1, 5, 19, 21), "float32"), "uint8")
    return b.graph(b.dequantize(b.convolution(b.winograd(codes, "F4i", 40, "uint8"))))


def inputs(graph, count, seed=0):
    return [random_input(np.random.default_rng(seed), graph.inputs[0], (count, 5, 19, 21))]


def test_threads_may_call_one_executor_at_once(graph):
    executor = CpuExecutor(graph, choose_isa(None), 2)
    batches = [inputs(graph, 1 + seed % 3, seed) for seed in range(8)]
    expected = [ReferenceExecutor(graph).run(batch)[0] for batch in batches]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(executor.run, batches * 20))
    for (result,), wanted in zip(results, expected * 20, strict=True):
        np.testing.assert_array_equal(result, wanted)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_the_same_bytes(graph):
    executor, batch = CpuExecutor(graph, choose_isa(None), 2), inputs(graph, 3)
    (expected,) = executor.run(batch)
    if (child := os.fork()) == 0:
        os._exit(0 if np.array_equal(executor.run(batch)[0], expected) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_the_team_is_woken_only_for_work_that_it_can_share(monkeypatch):
    monkeypatch.setattr(context, "SHARED_CYCLES", 5000)
    b, wakes = Builder(0), []
    tiny = b.graph(b.quantize(b.input((1, 1, 1, 2), "float32"), "uint8"))
    executor = CpuExecutor(tiny, choose_isa(None), 2)
    monkeypatch.setattr(TEAM, "wake", wakes.append)
    for samples in (1, 2, 1):
        batch = [random_input(np.random.default_rng(0), tiny.inputs[0], (samples, 1, 1, 2))]
        np.testing.assert_array_equal(executor.run(batch), ReferenceExecutor(tiny).run(batch))
    assert wakes == [2]


def test_a_call_like_the_last_reads_its_own_input_and_is_not_planned_again(graph):
    executor = CpuExecutor(graph, choose_isa(None), 2)
    executor.run(inputs(graph, 1))
    executor.program, batch = None, inputs(graph, 1, seed=1)
    batch[0].flags.writeable = False
    np.testing.assert_array_equal(executor.run(batch), ReferenceExecutor(graph).run(batch))


@pytest.mark.parametrize("fault", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("position", [0, 20, -1])
def test_a_value_that_is_not_finite_is_refused_and_the_next_call_works(graph, fault, position):
    executor, (batch,) = CpuExecutor(graph, choose_isa(None), 2), inputs(graph, 3)
    (expected,), spoiled = executor.run([batch]), batch.copy()
    spoiled.flat[position] = fault
    with pytest.raises(Error, match="'t0' holds NaN or infinity"):
        executor.run([spoiled])
    np.testing.assert_array_equal(executor.run([batch])[0], expected)


def test_buffers_overlap_only_if_their_lives_do_not():
    rng = np.random.default_rng(0)
    lives = {
        Buffer(ARENA, int(rng.integers(1, 5000))): (n, n + int(rng.integers(4))) for n in range(60)
    }
    size = place_buffers(lives)
    for a, b in combinations(lives, 2):
        apart = a.start + a.size <= b.start or b.start + b.size <= a.start
        assert apart or lives[a][1] < lives[b][0]
    assert max(b.start + b.size for b in lives) <= size < sum(b.size for b in lives) / 4
