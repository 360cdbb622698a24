import os

import numpy as np
import pytest

from bittrue.cpu import ISAS
from bittrue.cpu.compiling import compile_kernel
from tests.cpu.harness import RUNNABLE, GuardedExecutor, assert_same_bytes
from tests.random_graphs import random_graph, random_input
from tests.random_layers import random_mobile_graph

GRAPHS = int(os.environ.get("BITTRUE_TEST_GRAPHS", "80"))


def batch_for(graph, shape, samples, seed=0):
    return [random_input(np.random.default_rng(seed), graph.inputs[0], (samples, *shape[1:]))]


@pytest.mark.parametrize("make", [random_graph, random_mobile_graph])
@pytest.mark.parametrize("seed", range(GRAPHS))
def test_every_isa_gives_the_reference_bytes(seed, make):
    graph, shape = make(seed)
    # With three threads, three samples run whole and the fourth is split layer by layer.
    assert_same_bytes(graph, batch_for(graph, shape, 4, seed))


@pytest.mark.parametrize("make", [random_graph, random_mobile_graph])
@pytest.mark.parametrize("seed", range(8))
def test_twins_run_each_isas_loops_and_packing(seed, make):
    graph, shape = make(seed)
    twins = [isa.emulated() for isa in ISAS.values()]
    assert_same_bytes(graph, batch_for(graph, shape, 1), twins, threads=(1,))


@pytest.mark.parametrize("make", [random_graph, random_mobile_graph])
@pytest.mark.parametrize("seed", range(3, 60, 4))
def test_a_new_size_is_right_and_compiles_nothing(seed, make):
    graph, shape = make(seed, layers=3)
    assert graph.has_free_sizes
    executor = GuardedExecutor(graph, RUNNABLE[0], 2)
    executor.run(batch_for(graph, shape, 1))
    compiled = compile_kernel.cache_info().misses
    for step in (1, 2):
        larger = (*shape[:2], *(size + 13 * step for size in shape[2:]))
        batch = batch_for(graph, larger, 1)
        (expected, *_) = assert_same_bytes(graph, batch, RUNNABLE[:1], threads=(2,))
        np.testing.assert_array_equal(executor.run(batch)[0], expected)
    assert compile_kernel.cache_info().misses == compiled
