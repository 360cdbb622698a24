"""AVX2's byte product saturates, so it must run just where the weights prove that it cannot."""

from dataclasses import replace

import numpy as np
import pytest

import bittrue
from bittrue import graph as g
from bittrue.arith.quads import fit_quads
from bittrue.cpu import ISAS
from bittrue.cpu.kernels.kernel import emit_module
from bittrue.cpu.llvm.compiler import assembly
from bittrue.cpu.plan.memory import Constants
from bittrue.cpu.plan.steps import make_plan
from tests.cpu.harness import PADDED, RUNNABLE, assert_same_bytes
from tests.cpu.test_random_graphs import batch_for
from tests.onnx_models import small_resnet
from tests.random_graphs import Builder, random_graph

AVX2 = [isa for isa in RUNNABLE if isa.name == "avx2"]


def byte_products(graph):
    """For each convolution, whether its code has one."""
    isa, shapes = ISAS["avx2"], graph.bind([tensor.shape for tensor in graph.inputs])
    steps = make_plan(graph, shapes, isa, 1, Constants()).steps
    kernels = (step.template for step in steps if hasattr(step.template, "blocking"))
    return ["vpmaddubsw" in assembly(emit_module(each, isa), isa.machine) for each in kernels]


def fitted(layer):
    if isinstance(layer, g.Winograd):
        return replace(layer, weights=fit_quads(layer.weights))
    if not isinstance(layer, g.Convolution):
        return layer
    last = np.moveaxis(layer.weights, 1, -1)
    rows = last.reshape(len(last), layer.window.planar().kernel[0], -1)
    return replace(layer, weights=np.moveaxis(fit_quads(rows).reshape(last.shape), -1, 1).copy())


@pytest.mark.parametrize("seed", range(24))
def test_random_graphs_with_fitted_weights_give_the_reference_bytes(seed):
    graph, shape = random_graph(seed)
    graph = replace(graph, operators=tuple(map(fitted, graph.operators)))
    assert_same_bytes(graph, batch_for(graph, shape, 2, seed), AVX2, threads=(1,))


@pytest.mark.parametrize(
    ("weights", "is_fast"),
    [
        ({0: 64, 1: 64, 2: 127, 4: -64, 5: -64}, True),
        ({0: 64, 1: 65}, False),
        ({1: -64, 4: -65}, False),
        ({2: 33, 3: 32, 6: 32, 7: 32}, False),
    ],
)
def test_the_byte_product_runs_up_to_its_limit_and_no_further(weights, is_fast):
    b = Builder(0)
    graph = b.graph(b.convolution(b.input((1, 8, 4, 4), "uint8"), PADDED, 8, "int32"))
    codes = np.zeros((8, 8, 3, 3), np.int8)
    codes[7, list(weights), 1, 1] = list(weights.values())
    graph = replace(graph, operators=(replace(graph.operators[0], weights=codes),))
    assert byte_products(graph) == [is_fast]
    every_corner = np.unpackbits(np.arange(256, dtype=np.uint8)).reshape(16, 4, 4, 8) * 255
    assert_same_bytes(graph, [np.moveaxis(every_corner, -1, 1)], AVX2, threads=(1,))


def test_the_avx2_target_fits_every_layer_and_other_targets_keep_their_precision():
    source = small_resnet((1, 3, 32, 32), width=32)
    x = np.random.default_rng(0).normal(size=(24, 3, 32, 32)).astype(np.float32)
    narrow, usual = (bittrue.quantize(source, x, target=name) for name in ("avx2", "avx512vnni"))
    assert set(byte_products(narrow.graph)) == {True}
    assert set(byte_products(usual.graph)) == {False}
    assert min(narrow.summary.sqnr.values()) > min(usual.summary.sqnr.values()) - 3
