"""A changed file whose checksum is right is refused, or runs as the reference does."""

import math
import os
import random
from collections import Counter

import numpy as np
import pytest

import bittrue
from bittrue.cpu.plan import context
from bittrue.graph import Linear, Pool
from bittrue.report.inspection import inspect
from tests.cpu.harness import RUNNABLE, assert_same_bytes
from tests.random_graphs import random_input
from tests.reliability.mutations import Mutant, original, write

MUTATIONS = int(os.environ.get("BITTRUE_TEST_MUTATIONS", "720"))
FOR_EACH_FILE = 40
MOST_WORK, MOST_TAPS = 2**24, 2**12  # past these a valid model would take seconds to run


def is_quick(graph, shapes):
    work = sum(map(math.prod, shapes.values()))
    for layer in graph.operators:
        if isinstance(layer, Linear | Pool) and layer.window and layer.window.rank:
            taps, shape = math.prod(layer.window.kernel), shapes[layer.input]
            work += shape[1] * math.prod(layer.window.extent(shape[2:]))
            work += taps * math.prod(shapes[layer.output]) if taps <= MOST_TAPS else MOST_WORK
    return work <= MOST_WORK


def use(path, sizes, isa, seed):
    model, rng = bittrue.load(path, "reference"), np.random.default_rng(seed)
    graph, usual = model.graph, (*sizes, *[2] * 8)
    wanted = [tuple(n or m for n, m in zip(t.shape, usual, strict=False)) for t in graph.inputs]
    if not is_quick(graph, graph.bind(wanted)):
        return "too large to run"
    # With two threads, two samples run whole and the third is split layer by layer.
    batches = {
        tensor.name: random_input(rng, tensor, (3 * shape[0], *shape[1:]))
        for tensor, shape in zip(graph.inputs, wanted, strict=True)
    }
    expected = assert_same_bytes(graph, list(batches.values()), [isa], threads=(2,))
    feeds = {name: np.float32(batch) for name, batch in batches.items()}
    # The second load comes from the cache.
    for each in model, *(bittrue.load(path) for _ in range(0 if seed % 8 else 2)):
        outputs = each.run(None, feeds)
        assert [y.tobytes() for y in outputs] == [y.tobytes() for y in expected]
    if model.is_classifier:
        assert len(model.rank_outputs(outputs)) == len(outputs[0])
    assert len(inspect(model).layers) == len(graph.operators)
    return "ran"


def outcome(seed, path):
    number = seed // FOR_EACH_FILE
    header, arrays, sizes = original(number)
    mutant = Mutant(seed, header, arrays)
    write(path, mutant.header, mutant.arrays)
    try:
        return use(path, sizes, random.Random(number).choice(RUNNABLE), seed)
    except bittrue.Error:
        return "refused"


@pytest.mark.parametrize("first", range(0, MUTATIONS, FOR_EACH_FILE))
def test_a_mutant_is_refused_or_gives_the_reference_bytes(first, tmp_path, monkeypatch):
    monkeypatch.setattr(context, "SHARED_CYCLES", 1e-9)
    outcomes = Counter()
    for seed in range(first, first + FOR_EACH_FILE):
        print("mutation", seed)
        outcomes[outcome(seed, tmp_path / "model")] += 1
    assert outcomes.keys() >= {"ran", "refused"}
