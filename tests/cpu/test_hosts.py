import pytest

from bittrue import graph as g
from tests.cpu.harness import PADDED, RUNNABLE, assert_same_bytes, kernels_of
from tests.random_layers import WideBuilder

SHAPE = (1, 9, 6, 7)


def join(b, *parts):
    shape = (1, sum(part.channels for part in parts), *SHAPE[2:])
    return b.append(g.Concat, parts, b.tensor_as(parts[0], shape), axis=1)


@pytest.mark.parametrize("free", [False, True])
def test_a_dense_block_copies_only_its_ports(free):
    b = WideBuilder(0, free)
    parts = [b.convolution(b.input(SHAPE, "uint8"), PADDED, 20, "uint8")]
    for channels in (5, 33, 16):
        normalized = b.add([join(b, *parts)], "uint8")
        parts.append(b.winograd(normalized, "F2", channels, "uint8", PADDED.pads, residual=False))
    graph = b.graph(b.convolution(join(b, *parts), PADDED))
    assert sum(name.endswith("Copy") for name in kernels_of(graph, SHAPE)) == 2
    assert_same_bytes(graph, [b.values[b.inputs[0]]])


@pytest.mark.parametrize("seed", range(12))
def test_parts_that_are_shared_nested_or_repeated(seed):
    b, pointwise = WideBuilder(seed), g.Window((1, 1), (1, 1), (1, 1), ((0, 0), (0, 0)))
    made = [b.input(SHAPE, "uint8")]
    makers = [
        lambda x: b.convolution(x, b.pick(PADDED, pointwise), b.pick(x.channels, 7), "uint8"),
        lambda x: b.add([x], "uint8"),
        lambda x: b.gate(x, "uint8"),
        lambda x: b.append(g.MaxPool, (x,), b.tensor_as(x, b.shape(x)), window=PADDED),
        lambda x: join(b, x, b.pick(*made)),
        lambda x: join(b, *made[-3:]),
    ]
    for _ in range(9):
        made.append(b.pick(*makers)(b.pick(*made[-3:])))
    graph = b.graph(join(b, *made[-4:]), b.pick(*made[1:]))
    assert_same_bytes(graph, [b.values[made[0]]], RUNNABLE[1::2])
