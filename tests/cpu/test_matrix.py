import ctypes

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.arith import TILES
from bittrue.cpu import ISAS, convolution_cycles, host_isas
from bittrue.cpu.compiling import compile_kernel
from bittrue.cpu.isa import matrix
from bittrue.cpu.kernels.matrix import MatrixDirect
from bittrue.cpu.llvm import Function, Module
from bittrue.cpu.llvm.compiler import compile_object
from bittrue.cpu.llvm.library import Library
from bittrue.cpu.plan.matrix import walk
from bittrue.cpu.plan.memory import Constants
from bittrue.cpu.plan.steps import make_plan
from tests.cpu.harness import PADDED, assert_same_bytes, runnable
from tests.random_graphs import extreme, random_input
from tests.random_layers import WideBuilder

AMX = ISAS["amx"]
FASTEST = runnable(AMX)
BOTH = list(dict.fromkeys([FASTEST, AMX.emulated()]))


def window(kernel, stride=1, dilation=1, pad=0, spacing=None):
    return g.Window(
        (kernel,) * 2, (stride,) * 2, (dilation,) * 2, ((pad, pad),) * 2, spacing=spacing
    )


def takes_tiles(graph, batches, isa=AMX):
    plan = make_plan(graph, graph.bind([batch.shape for batch in batches]), isa, 1, Constants())
    return any(isinstance(step.template, MatrixDirect) for step in plan.steps)


def check(b, output, isas=BOTH):
    graph, batches = b.graph(output), [b.values[tensor] for tensor in b.inputs]
    assert takes_tiles(graph, batches, isas[0])
    assert_same_bytes(graph, batches, isas)


@pytest.mark.parametrize(
    ("shape", "taps", "outputs", "groups"),
    [
        pytest.param((64, 7, 7), PADDED, 64, 1, id="tiles that span rows, and a residual"),
        pytest.param((70, 14, 14), PADDED, 47, 1, id="tails of depth and of outputs"),
        pytest.param((96, 40, 3), PADDED, 33, 1, id="rows shorter than the pixels stored together"),
        pytest.param((130, 37, 41), window(1), 100, 1, id="pointwise in several chunks"),
        pytest.param((3, 61, 67), window(7, 2, pad=3), 64, 1, id="a stem"),
        pytest.param((64, 13, 27), window(3, 2, pad=1), 40, 1, id="strided"),
        pytest.param((256, 9, 30), window(1, 2), 24, 1, id="strided pointwise"),
        pytest.param((60, 9, 12), window(3, 1, 2, 1), 32, 1, id="dilated"),
        pytest.param((150, 8, 9), PADDED, 120, 3, id="groups"),
        pytest.param((128, 6, 15), window(4, pad=2, spacing=(2, 2)), 48, 1, id="transposed"),
    ],
)
def test_layers_on_tiles_give_the_reference_bytes(shape, taps, outputs, groups):
    b = WideBuilder(outputs)
    source = b.input((1, *shape), "uint8")
    weights = extreme(b.rng, -128, 127, (outputs, shape[0] // groups, *taps.kernel), np.int8)
    fields = {"weights": weights, "groups": groups}
    check(b, b.linear(g.Convolution, source, taps, outputs, "uint8", True, **fields))


def test_residuals_in_place_and_a_table_on_tiles():
    b = WideBuilder(0)
    tensor = b.input((1, 40, 9, 17), "uint8")
    for _ in range(3):
        tensor = b.convolution(tensor, PADDED, 40, "uint8")
    check(b, b.table(b.convolution(tensor, PADDED, 40, "int32")))


@pytest.mark.parametrize("seed", range(24))
def test_random_layers_forced_onto_tiles(seed, monkeypatch):
    monkeypatch.setattr("bittrue.cpu.plan.matrix.cycles", lambda *_: 1)
    b = WideBuilder(seed, free=seed % 4 == 3)
    sizes = [int(n) for n in b.rng.integers(1, 24, b.pick(2, 2, 2, 1))]
    source = b.input((1, b.pick(3, 5, 35, 70), *sizes), "uint8")
    layer = b.convolution(source) if seed % 2 else b.grouped(source, depthwise=False)
    check(b, layer, [FASTEST])


@pytest.mark.parametrize("taps", [PADDED, window(1), window(3, 2, pad=1)])
def test_a_new_size_on_tiles_compiles_nothing(taps):
    b = WideBuilder(1, free=True)
    output = b.convolution(b.input((1, 128, 9, 9), "uint8"), taps, 40, "uint8")
    check(b, output, [FASTEST])
    compiled = compile_kernel.cache_info().misses
    for sizes in (1, 1), (2, 16), (33, 1), (7, 7), (45, 70):
        batch = random_input(b.rng, b.inputs[0], (1, 128, *sizes))
        assert_same_bytes(b.graph(output), [batch], [FASTEST])
    assert compile_kernel.cache_info().misses == compiled


def test_small_maps_fill_their_tiles():
    assert walk((7, 7), 9, (1, 1)) == (9, 61)
    assert walk((7, 7), 15, (2, 2)) == (16, 103)


def test_a_dense_layer_on_one_sample_stays_in_vectors():
    b = WideBuilder(0)
    source = b.input((1, 512), "uint8")
    assert not takes_tiles(b.graph(b.convolution(source, g.Window(), 256)), [b.values[source]])


@pytest.mark.parametrize(("side", "channels"), [(56, 64), (28, 128), (14, 256), (7, 512)])
def test_winograd_is_not_expected_to_beat_tiles(side, channels):
    direct, *transformed = (
        convolution_cycles(AMX, (side, side), channels, channels, tile)
        for tile in (None, *TILES.values())
    )
    assert direct < min(transformed)


def test_the_configuration_gives_eight_whole_tiles():
    expected = np.zeros(64, np.uint8)
    expected[0], expected[16:32:2], expected[48:56] = 1, 64, 16
    assert expected.tobytes() == matrix.CONFIGURATION


@pytest.mark.parametrize("granted", [False, True])
def test_amx_needs_the_systems_permission(monkeypatch, granted):
    monkeypatch.setattr("bittrue.cpu.isa.host", lambda: AMX.machine)
    monkeypatch.setattr(matrix, "request_tiles", lambda: granted)
    assert host_isas()[0] == ("amx" if granted else "avx512vnni")


@pytest.mark.parametrize("isa", [AMX.emulated(), AMX], ids=["twins", "instructions"])
def test_tile_instructions_and_their_twins_are_one_matrix_product(isa):
    if isa.features and "amx" not in host_isas():
        pytest.skip("this CPU lacks amx")
    module = Module()
    with Function(module, "product", pointers=4) as f, matrix.tile_registers(f, isa) as tiles:
        for tile, source, stride in zip((3, 5, 7), f.pointers, (0, 70, 128), strict=False):
            tiles.load(tile, source, stride)
        tiles.multiply(3, 5, 7)
        tiles.store(3, f.pointers[3], 80)
    library = Library(compile_object(module, isa.machine), "product")
    run = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(library.addresses["product"])
    rng = np.random.default_rng(0)
    for _ in range(20):
        bias = extreme(rng, -(2**31), 2**31 - 1, 16, np.int32)  # so that sums wrap
        codes = extreme(rng, 0, 255, (16, 70), np.uint8)
        weights = extreme(rng, -128, 127, (16, 32, 4), np.int8)
        sums = np.zeros((16, 20), np.int32)
        run(*(array.ctypes.data for array in (bias, codes, weights, sums)))
        columns = weights[:, :16].swapaxes(1, 2).reshape(64, 16).astype(np.int32)
        np.testing.assert_array_equal(
            sums, np.pad(codes[:, :64] @ columns + bias, [(0, 0), (0, 4)])
        )
