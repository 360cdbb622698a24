from dataclasses import replace

import pytest

from bittrue import graph as g
from bittrue.arith import SoftmaxCircuit
from tests.cpu.harness import assert_same_bytes, parts_named
from tests.cpu.test_random_graphs import batch_for
from tests.random_layers import WideBuilder


@pytest.mark.parametrize(("axis", "length"), [(1, 259), (2, 259), (1, 20)])
def test_a_large_softmax_takes_its_terms_from_a_table(axis, length):
    b, shape = WideBuilder(0), (1, 261, length)
    source = b.input(shape, "uint16")
    output = b.softmax(source, "shifted")
    circuit = SoftmaxCircuit.design()
    rescale = b.rescale(b.gains(261, 0.5))  # some differences saturate, and most do not
    layer = replace(b.operators[0], axis=axis, circuit=circuit, rescale=rescale)
    graph = g.Graph((source,), (output,), (layer,))
    assert [terms is not None for terms in parts_named("terms", graph, shape)] == [length > 20]
    (expected,) = assert_same_bytes(graph, batch_for(graph, shape, 1), threads=(1,))
    assert 0.05 < (expected == 0).mean() < 0.95
