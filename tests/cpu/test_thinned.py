from dataclasses import replace

import numpy as np
import pytest

import bittrue
from bittrue import graph as g
from bittrue.arith.quads import fit_quads
from bittrue.cpu import ISAS
from tests.cpu.harness import PADDED, assert_same_bytes, kernels_of, runnable
from tests.cpu.test_pairs import DILATED, POINTWISE, STRIDED
from tests.onnx_models import Builder as Network
from tests.quantized import decibels, quantized, samples
from tests.random_graphs import Builder, extreme

THINNING = [runnable(ISAS[name]) for name in ("avx512vnni", "avxvnni", "avx2")]


def graph_of(shape, window, outputs, largest, zero_point=0):
    b, inputs = Builder(outputs), shape[1]
    codes = g.Quantization("uint8", 1, np.ones(inputs, "f4"), np.full(inputs, zero_point, "i4"))
    source = g.Tensor("x", shape, codes)
    b.inputs, b.values = [source], {source: with_zeros(shape, 0.85)}
    groups = np.split(np.arange(inputs, dtype="i4"), range(64, inputs, 64))
    fields = {
        "weights": extreme(b.rng, -largest, largest, (outputs, inputs, *window.kernel), np.int8),
        "thin_order": np.concatenate([b.rng.permutation(group) for group in groups]),
    }
    return b.graph(b.linear(g.Convolution, source, window, outputs, None, True, **fields))


def with_zeros(shape, share):
    rng = np.random.default_rng(0)
    return rng.integers(1, 256, shape, np.uint8) * (rng.random(shape) >= share)


@pytest.mark.parametrize(
    ("shape", "window", "outputs", "largest"),
    [
        ((1, 128, 7, 7), PADDED, 128, 30),
        ((1, 323, 19, 17), POINTWISE, 171, 127),
        ((1, 70, 9, 11), STRIDED, 270, 30),
        ((1, 256, 9, 10), replace(POINTWISE, strides=(2, 3)), 5, 30),
        ((1, 5, 4, 9), DILATED, 96, 127),
    ],
)
def test_any_share_of_zeros_gives_the_same_bytes(shape, window, outputs, largest):
    graph = graph_of(shape, window, outputs, largest)
    assert "Thinned" in kernels_of(graph, shape)
    assert ("Thinned" in kernels_of(graph, shape, "avx2")) == (largest == 30)
    batch = np.concatenate([with_zeros(shape, share) for share in (0, 0.85, 0.99, 1)])
    assert_same_bytes(graph, [batch], THINNING, (1, 5))


def test_an_order_that_breaks_the_quads_is_not_taken():
    shape = (1, 64, 4, 4)
    graph = graph_of(shape, POINTWISE, 96, 127)
    (layer,) = graph.operators
    fitted = replace(layer, weights=fit_quads(layer.weights[..., 0, 0])[..., None, None])
    kept = replace(fitted, thin_order=np.arange(64, dtype="i4"))
    found = [kernels_of(replace(graph, operators=(op,)), shape, "avx2") for op in (fitted, kept)]
    assert ["Thinned" in kernels for kernels in found] == [False, True]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (np.r_[0, :69], "each channel once"),
        (np.r_[69:-1:-1], "within its group"),
        (np.r_[:69], "shape"),
        (np.r_[1:71], "between"),
    ],
)
def test_an_order_that_could_change_a_sum_is_refused(order, message):
    (layer,) = graph_of((1, 70, 2, 2), POINTWISE, 3, 9).operators
    with pytest.raises(bittrue.Error, match=message):
        replace(layer, thin_order=order.astype("i4"))


def test_codes_whose_zero_is_not_zero_cannot_be_thin():
    with pytest.raises(bittrue.Error, match="zero points"):
        graph_of((1, 70, 2, 2), POINTWISE, 3, 9, zero_point=1)


@pytest.mark.parametrize(
    ("target", "is_thin"), [("avx512vnni", True), ("avx2", False), ("amx", False)]
)
def test_channels_that_are_zero_together_become_neighbours(target, is_thin, tmp_path):
    """Each fourth channel is never zero, so no step is in the model's own order."""
    net, cuts = Network(), np.tile(np.float32([-9, 4, 4, 4]), 64).reshape(1, -1, 1, 1)
    x = net.op("Relu", net.op("Sub", net.conv(net.input("x", [1, 3, 16, 16]), 3, 256), cuts))
    model = net.model(net.conv(x, 256, 128, (1, 1)))
    quantized(model, 8, target=target, winograd="off").save(tmp_path / "model")
    loaded = bittrue.load(tmp_path / "model")
    _, layer = (op for op in loaded.graph.operators if isinstance(op, g.Linear))
    assert (layer.thin_order is not None) == is_thin
    if is_thin:
        assert (layer.thin_order.reshape(-1, 4) % 4 == 0).any(1).mean() == 1 / 4
        assert_same_bytes(loaded.graph, [samples(model, 1)[0]["x"]], THINNING[:1], (1,))
    assert decibels(model, loaded) > 33
