import os

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.cpu import ISAS
from bittrue.cpu.compiling import compile_kernel
from bittrue.cpu.kernels.direct import Direct
from bittrue.cpu.kernels.movement import FillBorder
from bittrue.cpu.plan.memory import Constants
from bittrue.cpu.plan.steps import make_plan
from tests.cpu.harness import PADDED, RUNNABLE, GuardedExecutor, assert_same_bytes
from tests.random_graphs import random_graph, random_input
from tests.random_layers import WideBuilder, random_mobile_graph

GRAPHS = int(os.environ.get("BITTRUE_TEST_GRAPHS", "80"))


def batch_for(graph, shape, samples, seed=0):
    return [random_input(np.random.default_rng(seed), graph.inputs[0], (samples, *shape[1:]))]


@pytest.mark.parametrize("make", [random_graph, random_mobile_graph])
@pytest.mark.parametrize("seed", range(GRAPHS))
def test_every_isa_gives_the_reference_bytes(seed, make):
    (graph, shape), half = make(seed), seed // 4 % 2  # each fourth seed has free sizes
    # With three threads, three samples run whole and the fourth is split layer by layer.
    assert_same_bytes(graph, batch_for(graph, shape, 4, seed), RUNNABLE[half::2])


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


def wide_graph(channels):
    """Of free size, with each kind of step that takes its channel count as an argument."""
    b = WideBuilder(0, free=True)
    source = b.input((1, channels, 9, 11), "uint8")
    mixed = b.convolution(source, PADDED, channels, "uint8", residual=False)
    summed = b.add([b.grouped(mixed, depthwise=True, transposed=False, dtype="uint8")], "uint8")
    return b.graph(b.pool(summed, g.AveragePool, whole=True), summed), b.shape(source)


@pytest.mark.parametrize("channels", [64, 96, 200, 203])
def test_code_for_any_channel_count_gives_the_reference_bytes(channels):
    graph, shape = wide_graph(channels)
    assert_same_bytes(graph, batch_for(graph, shape, 2))


def test_layers_of_free_size_share_code_across_channel_counts():
    b = WideBuilder(0, free=True)
    source = b.input((1, 64, 9, 11), "uint8")
    first = b.convolution(source, PADDED, 192, "uint8", residual=False)
    second = b.convolution(first, PADDED, 384, "uint8", residual=False)
    graph, isa = b.graph(second), ISAS["avx512vnni"]
    steps = make_plan(graph, graph.bind([b.shape(source)]), isa, 1, Constants()).steps
    borders = [step.template for step in steps if isinstance(step.template, FillBorder)]
    products = [step.template for step in steps if isinstance(step.template, Direct)]
    assert borders[0] == borders[1]
    assert (products[0].source, products[0].runs) == (products[1].source, products[1].runs)
