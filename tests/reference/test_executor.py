import numpy as np
import pytest

from bittrue import graph as g
from bittrue.errors import Error
from bittrue.reference import ReferenceExecutor
from tests.graph.layers import add, alone, codes, quantize
from tests.random_graphs import random_graph, random_input


@pytest.mark.parametrize("seed", range(6))
def test_a_sample_gives_the_same_bytes_alone_traced_and_in_a_batch(seed):
    graph, shape = random_graph(seed)
    executor = ReferenceExecutor(graph)
    batch = random_input(np.random.default_rng(seed), graph.inputs[0], (3, *shape[1:]))
    untouched = batch.copy()
    together = [y[1:2].tobytes() for y in executor.run([batch])]
    traced = {layer.output: trace.output for layer, trace in executor.layers([batch[1:2]])}
    assert [y.tobytes() for y in executor.run([batch[1:2]])] == together
    assert [traced[tensor].tobytes() for tensor in graph.outputs] == together
    assert np.array_equal(batch, untouched)


def test_any_tensor_may_be_an_output_or_be_read_twice():
    a, b, c = (codes((1, 1), name=name) for name in "abc")
    graph = g.Graph((a,), (c, a, b, c), (add(a, a, output=b), add(b, a, output=c)))
    outputs = ReferenceExecutor(graph).run([np.uint8([[1], [10]])])
    assert [y.ravel().tolist() for y in outputs] == [[3, 30], [1, 10], [2, 20], [3, 30]]


@pytest.mark.parametrize(
    ("reals", "message"),
    [
        ([[0, np.nan]], "'reals' holds NaN or infinity"),
        ([[0, 0], [-np.inf, 0]], "'reals' holds NaN or infinity"),
        ([[0, 0, 0]], "'reals' needs shape"),
    ],
)
def test_a_bad_input_is_named(reals, message):
    with pytest.raises(Error, match=message):
        ReferenceExecutor(alone(quantize(codes((1, 2))))).run([np.float32(reals)])
