import os

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.gpu import GpuExecutor, require_device, tuning
from bittrue.gpu.plan import tiles
from bittrue.reference import ReferenceExecutor
from tests.cpu.harness import PADDED
from tests.cpu.test_random_graphs import batch_for
from tests.every_operator import every_operator
from tests.random_graphs import Builder, random_graph
from tests.random_layers import random_mobile_graph

SEEDS = int(os.environ.get("BITTRUE_TEST_GRAPHS", 24))


def assert_same_bytes(graph, batches):
    executor, expected = GpuExecutor(graph, require_device()), ReferenceExecutor(graph).run(batches)
    for _ in range(1 if tuning.INTERPRETED else 2):  # the second replays
        for tensor, got, wanted in zip(graph.outputs, executor.run(batches), expected, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            bits = f"uint{8 * got.itemsize}"
            np.testing.assert_array_equal(got.view(bits), wanted.view(bits), str(tensor))


@pytest.mark.parametrize("seed", [0, 1])
def test_every_operator_gives_the_reference_bytes(seed):
    graph, codes = every_operator(seed)
    assert_same_bytes(graph, batch_for(graph, codes.shape, 2))


@pytest.mark.parametrize("make", [random_graph, random_mobile_graph])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_graphs_give_the_reference_bytes(seed, make):
    graph, shape = make(seed)
    assert_same_bytes(graph, batch_for(graph, shape, 2, seed))


def test_winograd_in_groups_gives_the_reference_bytes():
    b, shape = Builder(0), (1, 15, 5, 6)
    graph = b.graph(b.winograd(b.input(shape, "uint8"), "F2", 21, groups=3))
    assert_same_bytes(graph, batch_for(graph, shape, 2))


@pytest.mark.parametrize("pixels", [1, 2**10, 2**14, 2**20])
def test_each_tile_of_a_product_gives_the_same_bytes(pixels, monkeypatch):
    b = Builder(0)
    graph = b.graph(b.convolution(b.input((1, 48, 12, 11), "uint8"), PADDED, 136))
    for tile in tiles.product(pixels, 256, 4096, False):
        monkeypatch.setattr(tiles, "product", lambda *_, tile=tile: [tile])
        assert_same_bytes(graph, batch_for(graph, (1, 48, 12, 11), 1))


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_the_strips_of_large_batches_give_the_same_bytes(seed, monkeypatch):
    monkeypatch.setattr(tiles, "MANY_VALUES", 0)
    monkeypatch.setattr(tiles, "BUSY_TASKS", 0)
    graph, shape = random_mobile_graph(seed)
    assert_same_bytes(graph, batch_for(graph, shape, 3, seed))


def test_a_batch_past_32_bit_indices_runs_in_parts(monkeypatch):
    b = Builder(0)
    graph = b.graph(b.convolution(b.input((1, 8, 5, 5), "uint8"), PADDED, 16))
    for module in ("plan", "plan.context"):
        monkeypatch.setattr(f"bittrue.gpu.{module}.MOST_VALUES", 2 * 16 * 5 * 5)
    assert_same_bytes(graph, batch_for(graph, (1, 8, 5, 5), 5))


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_sum_that_fits_only_unshifted_is_wide(monkeypatch):
    """Its zero point of 127 and 128 in turn keeps the real sum within 32 bits."""
    terms = 132_200
    zero = np.arange(terms, dtype=np.int32) % 2 + 127
    source = g.Tensor("x", (1, terms), g.Quantization("uint8", 1, np.ones(terms, "f"), zero))
    sums = g.Tensor("y", (1, 1), g.Quantization("int32", 1, np.ones(1, "f"), np.int32([0])))
    layer = g.Convolution(
        name="dense",
        inputs=(source,),
        outputs=(sums,),
        window=g.Window(),
        weights=np.full((1, terms), -127, np.int8),
        bias=np.int32([0]),
        rescale=g.Rescale(np.int32([2]), np.int32([1])),
        clamp=g.Clamp(np.int32([-(2**31)]), np.int32([2**31 - 1])),
    )
    assert terms * 127 * 128 > 2**31
    launches = []
    graph, x = g.Graph((source,), (sums,), (layer,)), np.zeros((1, terms), np.uint8)
    monkeypatch.setattr(tuning, "run", lambda launch: launches.append(launch.constants))
    GpuExecutor(graph, require_device()).run([x])
    assert [each["WIDE"] for each in launches if "WIDE" in each][:1] == [True]
