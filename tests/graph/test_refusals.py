"""What groups, tables, products and movements refuse, and the limits on memory."""

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.errors import Error
from bittrue.graph.indexing import WHOLE, Cut, Padding, Picks, Sampling
from tests.graph.layers import (
    add,
    alone,
    codes,
    convolution,
    interpolate,
    layer,
    max_pool,
    rescaled,
    result,
    select,
    table,
    window,
)

MAP, LINE, SUMS = codes((1, 4, 3, 3)), codes((1, 1, 5)), codes((1, 2, 5), "int32")
SAME, REALS = result(MAP, dtype="uint8"), g.Tensor("reals", MAP.shape)
TWICE = Sampling(scale=2.0)


def other(*shape, dtype="uint8", axis=1):
    return codes(shape, dtype, name="other", axis=axis)


def multiply(*inputs):
    return rescaled(g.Multiply, None, SAME, inputs=inputs)


def concat(*inputs, axis=2):
    return layer(g.Concat, None, SAME, inputs=inputs, axis=axis)


def constant(shape, dtype="uint8", output=MAP, inputs=()):
    return layer(g.Constant, None, output, inputs=inputs, codes=np.zeros(shape, dtype))


def along_line(rule):
    return select(LINE, WHOLE, WHOLE, rule)


WHEN_MADE = [
    (lambda: convolution(MAP, np.ones((4, 1, 1, 1)), groups=0), "0 groups"),
    (lambda: convolution(MAP, np.ones((3, 1, 1, 1)), groups=3), "3 groups"),
    (lambda: convolution(MAP, np.ones((3, 2, 1, 1)), groups=2), "2 groups"),
    (lambda: convolution(MAP, np.ones((4, 4, 1, 1)), groups=2), "weights must be"),
    (lambda: window((2,), stride=2, spacing=(2,)), "needs stride 1"),
    (lambda: window((2,), spacing=(0,)), "spacing up to 64"),
    (lambda: window((2,), spacing=(65,)), "spacing up to 64"),
    (lambda: window((2,), spacing=(2, 2)), "spacing up to 64"),
    (lambda: window((2,), pad=-1), "pad out of range"),
    (lambda: max_pool(LINE, window((2,), spacing=(2,))), "cannot be spaced"),
    (lambda: table(MAP), "must be int32"),
    (lambda: table(SUMS, width_bits=25), "out of range"),
    (lambda: table(SUMS, width_bits=-1), "out of range"),
    (lambda: table(SUMS, first=1), "out of range"),
    (lambda: table(SUMS, first=-33), "out of range"),
    (lambda: table(SUMS, bend_shift=32), "out of range"),
    (lambda: table(SUMS, bases=np.zeros((2, 32), np.int32)), "bases must be"),
    (lambda: table(SUMS, slopes=np.zeros((1, 31), np.int32)), "must be int32 of shape"),
    (lambda: table(SUMS, bend=2**11, bend_shift=31), "'bent' may need 33 bits"),
    (lambda: table(SUMS, bend=2**31 - 1), "'bent' may need"),
    (lambda: table(SUMS, slope=2**11), "'product' may need 33 bits"),
    (lambda: table(SUMS, slope=2**10, base=2**30), "'value' may need 33 bits"),
    (lambda: multiply(MAP), "takes 2 inputs"),
    (lambda: multiply(MAP, other(1, 4, 3, 3, dtype="int32")), "uint8 or uint16"),
    (lambda: multiply(MAP, other(1, 2, 3, 3)), "must have the channels"),
    (lambda: multiply(MAP, other(1, 4)), "must have the channels"),
    (lambda: add(MAP, other(1, 1, 1, 4, axis=3)), "must have the channels"),
    (lambda: select(MAP, WHOLE), "a rule for each axis"),
    (lambda: select(MAP, inputs=()), "takes 1 inputs"),
    (lambda: select(MAP, *[WHOLE] * 4, inputs=(MAP, other(1, 4))), "keep its axes"),
    (lambda: select(MAP, *[WHOLE] * 4, fill=np.full(4, 256, np.int32)), "fill must lie"),
    (lambda: interpolate(MAP, TWICE), "one or two spatial axes"),
    (lambda: interpolate(codes((1, 4))), "one or two spatial axes"),
    (lambda: interpolate(codes((2, 1, 5)), TWICE), "of one sample"),
    (lambda: interpolate(SUMS, TWICE), "uint8 or uint16"),
    (lambda: layer(g.Transpose, MAP, SAME, order=(0, 1, 2, 2)), "order is wrong"),
    (lambda: layer(g.Transpose, MAP, SAME, order=()), "order is wrong"),
    (lambda: layer(g.Transpose, MAP, SAME, order=(0, 2, 1, 3)), "carry the channels"),
    (concat, "no input"),
    (lambda: concat(MAP, other(1, 4, 3)), "one rank"),
    (lambda: concat(MAP, other(1, 4, 3, 3, dtype="uint16")), "must be uint8"),
    (lambda: concat(MAP, axis=-1), "axis that it joins"),
    (lambda: concat(MAP, axis=4), "axis that it joins"),
    (lambda: layer(g.DepthToSpace, MAP, SAME, block=2), "fill its blocks"),
    (lambda: layer(g.DepthToSpace, MAP, SAME, block=-1), "fill its blocks"),
    (lambda: layer(g.DepthToSpace, LINE, other(1, 1, 5), block=1), "needs a map"),
    (lambda: constant(MAP.shape, "int8"), "must be uint8"),
    (lambda: constant(MAP.shape, inputs=(LINE,)), "takes 0 inputs"),
    (lambda: constant(()), "must have shape"),
    (lambda: constant((1, 4, 0, 3)), "must have shape"),
    (lambda: constant(MAP.shape, output=SAME), "must have shape"),
    (
        lambda: layer(g.FloatSegment, REALS, REALS, onnx=np.zeros(1, np.uint8), operators=()),
        "names no operator",
    ),
]


@pytest.mark.parametrize(("make", "message"), WHEN_MADE)
def test_a_faulty_layer_cannot_be_made(make, message):
    with pytest.raises(Error, match=message):
        make()


def test_a_table_may_reach_the_greatest_int32():
    assert table(SUMS, slope=2**10, base=2**30 - 1).stages["value"].high.max() == 2**31 - 1


VAST_PADS = window((1, 1), stride=2**16, pad=16_000)
WHEN_BOUND = [
    (along_line(Cut(step=0)), "step cannot be 0"),
    (along_line(Cut(3, 3)), "needs shape"),
    (along_line(Picks(())), "needs shape"),
    (along_line(Picks((5,))), "size 5 lacks"),
    (along_line(Picks((-6,))), "size 5 lacks"),
    (along_line(Padding(-3, -2)), "cannot pad"),
    (along_line(Padding(10**30, 0)), "cannot pad"),
    (along_line(Sampling(size=10**400)), "cannot resize"),
    (along_line(Sampling(scale=float("nan"))), "cannot resize"),
    (select(codes((1, 1, 2**30)), WHOLE, WHOLE, Cut(0, 1)), "longer than 2"),
    (select(LINE, WHOLE, Padding(1, 0), WHOLE), "needs shape"),
    (interpolate(LINE, Sampling(scale=0.1)), "cannot resize"),
    (interpolate(MAP, Sampling(size=2**15), Sampling(size=2**15)), "limit of 2.30"),
    (multiply(MAP, other(1, 4, 2, 3)), "cannot add or multiply"),
    (concat(MAP, other(1, 4, 3, 2)), "cannot join"),
    (convolution(LINE, [[[1]]], window=window((1,), pad=-5, spacing=(2,))), "smaller than"),
    (convolution(codes((1, 8, 1, 1)), np.ones((1, 8, 1, 1)), window=VAST_PADS), "limit of 2.32"),
    (max_pool(codes((1, 8, 1, 1)), VAST_PADS), "limit of 2.32"),
    (max_pool(MAP, window((1, 1), stride=2**16, ceil_mode=True)), "limit of 2.32"),
]


@pytest.mark.parametrize(("operator", "message"), WHEN_BOUND)
def test_a_faulty_size_cannot_be_bound(operator, message):
    with pytest.raises(Error, match=f"layer 'probe'.*{message}"):
        alone(operator).bind([tensor.shape for tensor in operator.inputs])


def test_the_pads_of_all_readers_count_together():
    x, layers = codes((1, 1, 1, 1)), []
    for pads in ((2**16, 2**16), (0, 0)), ((0, 0), (2**16, 2**16)):
        output = codes((1, 1, None, None), "int32", name=f"y{len(layers)}")
        layers.append(convolution(x, [[[[1]]]], output, window=g.Window(*[(1, 1)] * 3, pads)))
        assert output in alone(layers[-1]).bind([x.shape])
    with pytest.raises(Error, match=r"limit of 2\^32"):
        g.Graph((x,), (output,), tuple(layers)).bind([x.shape])


def test_only_the_tensors_in_use_count_against_the_limit():
    maps = [codes((1, 1, 2**30), name=str(n)) for n in range(6)]
    chain = tuple(add(maps[n], output=maps[n + 1]) for n in range(5))
    assert len(g.Graph((maps[0],), (maps[-1],), chain).bind([maps[0].shape])) == 6
    with pytest.raises(Error, match=r"limit of 2\^32"):
        g.Graph((maps[0],), tuple(maps), chain).bind([maps[0].shape])


def test_a_scalar_is_no_batch():
    with pytest.raises(Error, match="not a scalar"):
        alone(add(LINE)).sample_shapes([np.zeros(())])
