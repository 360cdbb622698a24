import numpy as np
import pytest

from bittrue import graph as g
from bittrue.arith import TILES
from bittrue.cpu import ISAS
from bittrue.cpu.plan.memory import Constants, allocate
from bittrue.cpu.plan.steps import make_plan
from tests.cpu.harness import PADDED, assert_same_bytes, kernels_of, parts_named
from tests.random_graphs import Builder


def check(builder, *outputs):
    inputs = [builder.values[tensor] for tensor in builder.inputs]
    return assert_same_bytes(builder.graph(*outputs), inputs)


@pytest.mark.parametrize("tile", TILES)
@pytest.mark.parametrize(("channels", "side"), [(40, 45), (150, 9)])
def test_winograd_with_several_groups_and_blocks(tile, channels, side):
    b = Builder(side)
    source = b.input((1, channels, side, side - 2), "uint8")
    (codes,) = check(b, b.winograd(source, tile, channels, "uint8", PADDED.pads))
    assert len(np.unique(codes)) > 50


def test_direct_with_several_chunks_and_blocks():
    b = Builder(1)
    check(b, b.convolution(b.input((1, 72, 61, 59), "uint8"), PADDED, 100, "uint8"))


@pytest.mark.parametrize("seed", range(4))
def test_a_chain_of_residuals_may_reuse_their_buffers(seed):
    b = Builder(seed)
    tensor = b.input((1, 20, 9, 17), "uint8")
    for _ in range(2):
        tensor = b.convolution(tensor, PADDED, 20, "uint8")
        tensor = b.winograd(tensor, "F4i", 20, "uint8", PADDED.pads)
    assert all(layer.residual for layer in b.operators)
    check(b, tensor)


@pytest.mark.parametrize(
    ("terms", "total"), [(2, 64_770), (64, 2_072_640), (66_311, 2_147_481_735)]
)
def test_products_of_255_and_127_never_saturate(terms, total):
    def tensor(name, channels, dtype):
        codes = g.Quantization(
            dtype, 1, np.ones(channels, np.float32), np.zeros(channels, np.int32)
        )
        return g.Tensor(name, (1, channels), codes)

    source, sums = tensor("x", terms, "uint8"), tensor("y", 1, "int32")
    layer = g.Convolution(
        name="dense",
        inputs=(source,),
        outputs=(sums,),
        window=g.Window(),
        weights=np.full((1, terms), 127, np.int8),
        bias=np.int32([0]),
        rescale=g.Rescale(np.int32([2]), np.int32([1])),
        clamp=g.Clamp(np.int32([-(2**31)]), np.int32([2**31 - 1])),
    )
    (result,) = assert_same_bytes(
        g.Graph((source,), (sums,), (layer,)), [np.full((1, terms), 255, np.uint8)]
    )
    assert result.item() == total


@pytest.mark.parametrize(("shape", "outputs"), [((1, 2101), 4001), ((1, 43, 7, 5), 5600)])
@pytest.mark.parametrize("zeros", [0, 0.8, 1])
def test_a_huge_dense_layer_skips_zeros(shape, outputs, zeros):
    b, rank = Builder(0), len(shape) - 2
    source = b.input(shape, "uint8")
    source.quantization.zero_point[:] = 0
    b.values[source][b.rng.random(shape) < zeros] = 0
    window = g.Window(shape[2:], (1,) * rank, (1,) * rank, ((0, 0),) * rank)
    output = b.convolution(source, window, outputs, "uint8")
    assert kernels_of(b.graph(output), shape).count("SparseDense") == 1
    check(b, output)


@pytest.mark.parametrize(("channels", "kernel"), [(7, "ToOperand"), (300, "Direct")])
def test_16_bit_inputs_are_words_while_their_sums_fit_32_bits(channels, kernel):
    b, shape = Builder(0), (1, channels, 5, 6)
    output = b.convolution(b.input(shape, "uint16"), PADDED, 19)
    assert kernels_of(b.graph(output), shape)[2] == kernel
    check(b, output)


def test_taps_that_meet_only_padding_are_not_stored():
    b, shape, constants = Builder(0), (1, 64, 1, 2), Constants()
    graph = b.graph(b.convolution(b.input(shape, "uint8"), PADDED, 64, "uint8"))
    make_plan(graph, graph.bind([shape]), ISAS["avx512vnni"], 1, constants)
    assert constants.gather(allocate).size < 4 * 64 * 64
    check(b, *graph.outputs)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    ("window", "skipped"),
    [
        (g.Window((3, 3), (1, 1), (12, 12), ((12, 12), (12, 12))), (True, True)),
        (g.Window((3, 5), (2, 1), (20, 9), ((30, 20), (18, 30))), (True, True)),
        (g.Window((9, 1), (1, 1), (1, 1), ((4, 4), (0, 0))), (True, False)),
        (PADDED, None),
    ],
)
def test_runs_that_meet_only_padding_are_skipped(window, skipped, dtype):
    b, shape = Builder(2), (1, 11, 14, 19)
    source = b.input(shape, dtype)
    output = b.convolution(source, window, 21, "uint8")
    (skips,) = parts_named("skips", b.graph(output), shape)
    assert source.quantization.zero_point.any()
    assert (skips and (bool(skips.down), bool(skips.across))) == skipped
    check(b, output)


def test_taps_that_never_meet_the_map_need_no_border():
    b, shape = Builder(2), (1, 16, 6, 6)
    window = g.Window((3, 3), (1, 1), (100, 100), ((100, 100), (100, 100)))
    graph = b.graph(b.convolution(b.input(shape, "uint8"), window, 16, "uint8"))
    assert make_plan(graph, graph.bind([shape]), ISAS["avx2"], 1, Constants()).arena_bytes < 4096
    check(b, *graph.outputs)


@pytest.mark.parametrize(
    ("tile", "groups", "inputs", "outputs", "free"),
    [("F4i", 2, 40, 75, False), ("F2", 5, 3, 7, True), ("F4", 3, 16, 16, False)],
)
def test_winograd_in_groups(tile, groups, inputs, outputs, free):
    b = Builder(groups, free)
    source = b.input((1, groups * inputs, 13, 18), "uint8")
    check(b, b.winograd(source, tile, groups * outputs, "uint8", PADDED.pads, groups=groups))


@pytest.mark.parametrize(
    ("tile", "sizes", "free"),
    [("F4i", (13, 18), False), ("F2", (8, 7), False), ("F4", (6, 11), True)],
)
def test_a_halving_pool_runs_on_a_winograd_layers_sums(tile, sizes, free):
    b, shape = Builder(3, free), (1, 9, *sizes)
    full = b.winograd(b.input(shape, "uint8"), tile, 37, "uint8", PADDED.pads)
    output = b.like(full, (1, 37, sizes[0] // 2, sizes[1] // 2), "uint8")
    window = g.Window((2, 2), (2, 2), (1, 1), ((0, 0), (0, 0)))
    last = b.convolution(b.append(g.MaxPool, (full,), output, window=window), PADDED)
    assert "MaxPool" not in kernels_of(b.graph(last, output), shape)
    assert "MaxPool" in kernels_of(b.graph(last, full), shape)
    check(b, last, output)


@pytest.mark.parametrize(("outputs", "fold"), [(3, 4), (24, 2), (40, 2), (47, 1)])
def test_few_outputs_take_several_lanes_each(outputs, fold):
    b, shape = Builder(outputs), (1, 71, 3, 29)
    output = b.convolution(b.input(shape, "uint8"), PADDED, outputs)
    (runs,) = parts_named("runs", b.graph(output), shape, "avx512vnni")
    assert runs.fold == fold
    check(b, output)
