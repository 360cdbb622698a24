from dataclasses import replace

import pytest

from bittrue import graph as g
from bittrue.cpu import ISAS
from tests.cpu.harness import assert_same_bytes, kernels_of, runnable
from tests.cpu.test_pairs import POINTWISE
from tests.cpu.test_random_graphs import batch_for
from tests.random_graphs import extreme
from tests.random_layers import WideBuilder

CHAINING = [runnable(ISAS[name]) for name in ("avx512vnni", "avxvnni", "avx2")]


def square(kernel, stride):
    return g.Window((kernel,) * 2, (stride,) * 2, (1, 1), ((kernel // 2,) * 2,) * 2)


def ended(b, make, ending):
    """A layer with codes of this type, or with this activation after it."""
    if ending.startswith("uint"):
        return make(dtype=ending)
    kind, dtype = ending.split()
    return getattr(b, kind)(make(dtype="int32", reach=10**4 if kind == "gate" else None), dtype)


def chain(b, shape, channels, first, second, endings=("uint8", "uint8"), largest=127):
    def layer(source, window, groups, largest):
        size = channels, source.channels // groups, *window.kernel
        fields = {"weights": extreme(b.rng, -largest, largest, size, "int8"), "groups": groups}
        return lambda dtype, reach=None: b.linear(
            g.Convolution, source, window, channels, dtype, False, reach, **fields
        )

    between = ended(b, layer(b.input(shape, "uint8"), first, 1, largest), endings[0])
    return between, ended(b, layer(between, second, channels, 127), endings[1])


@pytest.mark.parametrize(
    ("shape", "channels", "first", "second", "endings", "largest"),
    [
        ((1, 16, 7, 7), 64, POINTWISE, square(5, 1), ("gate uint8", "gate uint8"), 127),
        ((1, 8, 14, 14), 40, POINTWISE, square(3, 1), ("uint8", "uint16"), 30),
        ((1, 3, 61, 75), 16, square(3, 2), square(3, 2), ("gate uint16", "uint8"), 127),
        ((1, 5, 45, 131), 19, POINTWISE, square(7, 3), ("table uint8", "table uint16"), 127),
        ((1, 130, 17, 13), 144, POINTWISE, square(3, 1), ("uint8", "uint8"), 63),
        ((1, 4, 1, 1), 2, POINTWISE, square(3, 1), ("uint16", "gate uint16"), 127),
    ],
)
def test_a_chain_gives_the_same_bytes(shape, channels, first, second, endings, largest):
    b = WideBuilder(channels)
    graph = b.graph(chain(b, shape, channels, first, second, endings, largest)[1])
    assert "Chained" in kernels_of(graph, shape)
    assert_same_bytes(graph, batch_for(graph, shape, 2), CHAINING)


@pytest.mark.parametrize("seed", range(16))
def test_chains_of_any_windows_give_the_same_bytes(seed):
    b = WideBuilder(seed)
    sizes = tuple(int(n) for n in b.rng.integers(6, 40, b.pick(2, 2, 2, 1)))
    shape, first = (1, b.pick(1, 3, 12), *sizes), b.window(sizes)
    second = replace(b.window(first.output_sizes(sizes)), dilations=(1,) * len(sizes))
    pads = (
        tuple(min(n, k - 1) for n in p) for p, k in zip(second.pads, second.kernel, strict=True)
    )
    second = replace(second, pads=tuple(pads))
    endings = [b.pick("uint8", "uint8", "uint16", "gate uint8") for _ in range(2)]
    graph = b.graph(chain(b, shape, b.pick(3, 17, 35), first, second, endings)[1])
    assert "Chained" in kernels_of(graph, shape)
    assert_same_bytes(graph, batch_for(graph, shape, 1, seed), [CHAINING[seed % 3]])


def test_a_map_that_is_also_an_output_is_stored():
    b, shape = WideBuilder(0), (1, 8, 6, 6)
    graph = b.graph(*chain(b, shape, 16, POINTWISE, square(3, 1)))
    assert "Chained" not in kernels_of(graph, shape)


@pytest.mark.parametrize(("inputs", "chains"), [(8, True), (256, False)])
def test_a_layer_that_gains_from_tile_registers_keeps_them(inputs, chains):
    b, shape = WideBuilder(0), (1, inputs, 16, 16)
    graph = b.graph(chain(b, shape, 64, POINTWISE, square(3, 1))[1])
    assert ("Chained" in kernels_of(graph, shape, "amx")) == chains


def test_a_long_signal_is_not_chained():
    b, shape = WideBuilder(0), (1, 2, 1, 2000)
    graph = b.graph(chain(b, shape, 4, POINTWISE, square(3, 1))[1])
    assert "Chained" not in kernels_of(graph, shape)


def test_dense_layers_chain_too():
    b = WideBuilder(0)
    graph = b.graph(chain(b, (1, 20), 40, g.Window(), g.Window())[1])
    assert_same_bytes(graph, batch_for(graph, (1, 20), 2), CHAINING)
