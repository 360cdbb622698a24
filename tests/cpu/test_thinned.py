import numpy as np
import pytest

from bittrue import graph as g
from bittrue.cpu import ISAS
from bittrue.cpu.compiling import compile_kernel
from bittrue.cpu.kernels.direct import Direct
from tests.cpu.harness import PADDED, GuardedExecutor, assert_same_bytes, kernels_of, runnable
from tests.cpu.test_pairs import DILATED, POINTWISE, STRIDED
from tests.random_graphs import Builder, extreme

THINNING = [runnable(ISAS[name]) for name in ("avx512vnni", "avxvnni", "avx2")]


def graph_of(shape, window, outputs, largest, zero_point=0):
    b = Builder(outputs)
    codes = g.Quantization("uint8", 1, np.ones(shape[1], "f4"), np.full(shape[1], zero_point, "i4"))
    source = g.Tensor("x", shape, codes)
    b.inputs, b.values = [source], {source: with_zeros(shape, 0.85)}
    weights = extreme(b.rng, -largest, largest, (outputs, shape[1], *window.kernel), np.int8)
    return b.graph(b.linear(g.Convolution, source, window, outputs, None, True, weights=weights))


def with_zeros(shape, share):
    rng = np.random.default_rng(0)
    return rng.integers(1, 256, shape, np.uint8) * (rng.random(shape) >= share)


@pytest.mark.parametrize(
    ("shape", "window", "outputs", "largest"),
    [
        ((1, 256, 7, 7), PADDED, 256, 30),
        ((1, 324, 19, 17), POINTWISE, 139, 127),
        ((1, 260, 9, 11), STRIDED, 150, 30),
        ((1, 512, 4, 9), DILATED, 128, 127),
    ],
)
def test_any_share_of_zeros_gives_the_same_bytes(shape, window, outputs, largest):
    graph = graph_of(shape, window, outputs, largest)
    assert "Thinned" in kernels_of(graph, shape)
    unsampled = with_zeros(shape, 0.97)
    unsampled[..., 0, 0] = 255
    for codes in with_zeros(shape, 0), with_zeros(shape, 0.85), with_zeros(shape, 1), unsampled:
        assert_same_bytes(graph, [codes], THINNING)


def test_only_maps_with_many_zeros_are_thinned(monkeypatch, request):
    shape = (1, 256, 5, 5)
    graph, batches = (
        graph_of(shape, POINTWISE, 128, 99),
        [with_zeros(shape, n) for n in (0.5, 0.95)],
    )
    expected = [assert_same_bytes(graph, [codes], [])[0] for codes in batches]
    monkeypatch.setenv("BITTRUE_CACHE", "off")
    monkeypatch.setattr(Direct, "emit", lambda *_: None)
    request.addfinalizer(compile_kernel.cache_clear)
    executor = GuardedExecutor(graph, THINNING[0], 1)
    found = [executor.run([codes])[0] for codes in batches]
    assert list(map(np.array_equal, found, expected)) == [False, True]


def test_codes_whose_zero_is_not_zero_are_not_thinned():
    shape = (1, 256, 5, 5)
    assert "Thinned" not in kernels_of(graph_of(shape, POINTWISE, 128, 99, 1), shape)
