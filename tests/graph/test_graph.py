import numpy as np
import pytest

from bittrue import graph as g
from bittrue.errors import Error
from tests.graph.layers import add, alone, codes, layer, quantize
from tests.random_graphs import Builder

A, B, C, D = (codes((1, 2), name=name) for name in "abcd")
P, Q, R = (g.Tensor(name, (1, 2)) for name in "pqr")


def in_float(source, output):
    return layer(g.FloatSegment, source, output, onnx=np.zeros(1, np.uint8), operators=("Erf",))


@pytest.mark.parametrize(
    ("inputs", "outputs", "operators", "message"),
    [
        ((), (A,), (), "needs an input"),
        ((A,), (), (), "and an output"),
        ((A,), (B,), (), "no layer gives"),
        ((A,), (C,), (add(B, output=C), add(A, output=B)), "reads 'b' before it exists"),
        ((A,), (B,), (add(B, output=B),), "reads 'b' before it exists"),
        ((A,), (B,), (add(A, output=B), add(A, output=B)), "one name"),
        ((A,), (A,), (add(A, output=A),), "one name"),
        ((A, codes((1, 2), name="a")), (A,), (), "one name"),
        ((A, g.Tensor("scalar", ())), (A,), (), "no batch axis"),
    ],
)
def test_refusals(inputs, outputs, operators, message):
    with pytest.raises(Error, match=message):
        g.Graph(inputs, outputs, operators)


@pytest.mark.parametrize("seed", range(8))
def test_bind_gives_the_shapes_that_running_gives(seed):
    b = Builder(seed, free=seed % 2 == 1)
    tensor = b.input((1, 3, 9, 7), "uint8")
    for _ in range(4):
        tensor = b.grow(tensor)
    assert b.graph(tensor).has_free_sizes == b.free
    assert b.graph(tensor).bind([(1, 3, 9, 7)]) == {t: v.shape for t, v in b.values.items()}


@pytest.mark.parametrize("shape", [(1, 3, 5), (2, 2, 5), (1, 2), (1, 2, 5, 1), (1, 2, 0)])
def test_bind_names_an_input_of_the_wrong_shape(shape):
    with pytest.raises(Error, match="'x' needs shape"):
        alone(add(codes((1, 2, None)))).bind([shape])


def test_a_batch_splits_into_samples():
    graph = g.Graph((P, g.Tensor("pairs", (2, 1))), (P,), ())
    samples = graph.split([np.arange(4).reshape(2, 2), np.arange(4).reshape(4, 1)])
    assert [[part.tolist() for part in sample] for sample in samples] == [
        [[[0, 1]], [[0], [1]]],
        [[[2, 3]], [[2], [3]]],
    ]


def test_segments_pass_on_just_what_is_read_later():
    before = add(A, output=B), add(B, output=C), layer(g.Dequantize, C, P)
    floats = in_float(P, Q), in_float(Q, R)
    after = quantize(D, inputs=(R,)), add(D, B, A)
    graph = g.Graph((A,), after[1].outputs, before + floats + after)
    first, *middle, last = graph.segments()
    assert (first.inputs, first.outputs, first.operators) == ((A,), (B, P), before)
    assert middle == graph.float_segments == list(floats)
    assert (last.inputs, last.outputs, last.operators) == ((R, B, A), graph.outputs, after)


def test_an_early_output_leaves_its_segment():
    operators = add(A, output=B), layer(g.Dequantize, B, P), in_float(P, Q)
    assert g.Graph((A,), (Q, B), operators).segments()[0].outputs == (B, P)


def test_integer_layers_that_nothing_reads_make_no_segment():
    operators = in_float(P, Q), quantize(A, inputs=(Q,))
    assert g.Graph((P,), (Q,), operators).segments() == [operators[0]]
