import pytest

from bittrue import graph as g
from tests.cpu.harness import PADDED, assert_same_bytes, kernels_of
from tests.random_layers import WideBuilder


def reshaped(b, source, shape, axis):
    return b.append(g.Reshape, (source,), b.tensor(shape, source.dtype, axis))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32"])
@pytest.mark.parametrize("shape", [(1, 19, 5, 7), (1, 5, 2, 3), (1, 32, 1, 9)])
def test_ports_turn_in_squares(shape, dtype):
    b = WideBuilder(0)
    graph = b.graph(b.add([b.input(shape, dtype)], dtype))
    assert kernels_of(graph, shape) == ["TransposingCopy", "WeightedSum", "TransposingCopy"]
    assert_same_bytes(graph, [b.values[b.inputs[0]]])


@pytest.mark.parametrize(
    ("shape", "axis", "copies"),
    [
        ((1, 2, 12, 5, 6), 2, ["Copy"]),
        ((1, 4, 6, 5, 6), 1, ["TransposingCopy"]),
        ((1, 120, 6), 1, ["TransposingCopy"]),
        ((1, 6, 24, 5), 2, ["TransposingCopy"] * 2),
    ],
)
def test_a_reshape_takes_one_copy_if_its_axes_share_their_factors(shape, axis, copies):
    b = WideBuilder(0)
    source = b.input((1, 24, 5, 6), "uint8")
    bordered = b.convolution(source, PADDED, 3, "uint8")
    graph = b.graph(bordered, b.add([reshaped(b, source, shape, axis)], "uint8"))
    kernels = kernels_of(graph, source.shape)
    assert kernels[kernels.index("Direct") + 2 : kernels.index("WeightedSum")] == copies
    assert_same_bytes(graph, [b.values[source]])
