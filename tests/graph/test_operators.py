"""What tensors, and all operators but the convolutions, refuse."""

import numpy as np
import pytest

from bittrue import graph as g
from bittrue.errors import Error
from tests.graph.layers import (
    add,
    alone,
    average_pool,
    codes,
    layer,
    max_pool,
    quantize,
    rescale,
    run,
    softmax,
    window,
)

MAP, FREE = codes((1, 1, 4, 4)), codes((1, 1, None, None))
REALS = g.Tensor("reals", MAP.shape)
BYTES = np.zeros(3, np.uint8)


def reshape(source, shape, dtype="uint8"):
    return layer(g.Reshape, source, codes(shape, dtype, name="y", axis=0))


REFUSALS = [
    (lambda: codes((1, 1), scale=0), "scales"),
    (lambda: codes((1, 1), scale=np.nan), "scales"),
    (lambda: codes((1, 1), scale=np.inf), "scales"),
    (lambda: codes((1, 0)), "scales"),
    (lambda: codes((1, 1), zero_point=256), "zero points"),
    (lambda: codes((1, 1), "uint16", -1), "zero points"),
    (lambda: codes((1, 1), "int32", 1), "zero points"),
    (lambda: codes((1, 1), axis=-1), "one scale for each"),
    (lambda: g.Tensor("x", (1, 2), MAP.codes), "one scale for each"),
    (lambda: g.Tensor("x", (1, None), MAP.codes), "one scale for each"),
    (lambda: g.Tensor("x", (1, 0)), "cannot have shape"),
    (lambda: g.Tensor("x", (1, 2**30 + 1)), "cannot have shape"),
    (lambda: g.Tensor("x", (1,) * 9), "cannot have shape"),
    (lambda: quantize(MAP, offset=np.float32([0.6])), "offsets"),
    (lambda: quantize(MAP, offset=np.float32([np.nan])), "offsets"),
    (lambda: quantize(MAP, inputs=(FREE,)), "must be float32"),
    (lambda: layer(g.Dequantize, REALS, REALS), "must be uint8"),
    (lambda: add(output=MAP), "1 to 16 inputs"),
    (lambda: add(*[MAP] * 17), "1 to 16 inputs"),
    (lambda: add(MAP, codes((1, 2, 4, 4))), "channels of"),
    (lambda: add(MAP, codes((1, 4, 4, 1), axis=3)), "channels of"),
    (lambda: add(MAP, multipliers=np.int32([[-(2**24)]])), "multipliers"),
    (lambda: add(MAP, MAP, multipliers=np.int32([[1]])), "multipliers"),
    (lambda: add(MAP, bias=np.int64([2**60 + 1])), "the bias"),
    (lambda: add(MAP, shift=np.int32([0])), "shifts"),
    (lambda: add(MAP, shift=np.int32([63])), "shifts"),
    (lambda: add(MAP, clamp=g.Clamp(np.int32([1]), np.int32([0]))), "cross"),
    (lambda: softmax(MAP, axis=4), "no axis 4"),
    (lambda: softmax(MAP, axis=-1), "no axis -1"),
    (lambda: softmax(MAP, REALS), "must be int32"),
    (lambda: softmax(MAP, codes(MAP.shape, "int32")), "its scale"),
    (lambda: softmax(MAP, rescale=rescale(channels=2)), "multipliers"),
    (lambda: max_pool(MAP, window((2,))), "another rank"),
    (lambda: max_pool(MAP, output=codes((1, 1, 1, 1), "uint16")), "must be uint8"),
    (lambda: max_pool(MAP, output=codes((1, 2, 1, 1))), "channels of"),
    (lambda: max_pool(codes((1, 1))), "spatial axes"),
    (lambda: max_pool(codes((2, 1, 4))), "one sample"),
    (lambda: average_pool(codes((1, 1, 4), "int32")), "uint8 or uint16"),
    (lambda: average_pool(MAP, rescale=rescale(shift=0)), "shifts"),
    (lambda: reshape(MAP, (1, 16), "uint16"), "must be uint8"),
    (lambda: layer(g.FloatSegment, MAP, REALS, onnx=BYTES, operators=()), "floats"),
    (lambda: layer(g.FloatSegment, REALS, REALS, onnx=np.zeros(3), operators=()), "bytes"),
]


@pytest.mark.parametrize(("make", "message"), REFUSALS)
def test_refusals(make, message):
    with pytest.raises(Error, match=message):
        make()


def test_the_largest_addition_does_not_wrap():
    sources = [codes((1, 1), "int32", name=f"x{n}") for n in range(16)]
    multipliers = np.full((16, 1), 1 - 2**24, np.int32)
    widest = add(*sources, multipliers=multipliers, bias=np.int64([2**60]), shift=np.int32([61]))
    trace = run(widest, *[[[-(2**31)]]] * 16)
    assert trace.sums.item() == widest.sums.high.item() == 2**60 + 16 * 2**31 * (2**24 - 1)
    assert trace.output.item() == 1


WIDE = codes((1, 1, None, None), "uint16")
LATE_BOUNDS = [
    (average_pool(WIDE, rescale=rescale(2**24 - 1)), (2048, 2048), (2048, 2049), "63 bits"),
    (average_pool(FREE, rescale=rescale(shift=60)), (1, 7), (1, 8), "too small for a mean of 8"),
    (max_pool(FREE, window((3, 3))), (3, 3), (3, 2), "smaller than its window"),
    (max_pool(FREE), (2**15, 2**15), (2**15, 2**15 + 1), "past the limit"),
    (max_pool(FREE, window((1, 1), pad=1)), (1, 2**28), (1, 2**29), "too large"),
    (max_pool(FREE, window((1, 1)), codes((1, 1, 4, 4), name="y")), (4, 4), (4, 5), "needs shape"),
    (reshape(FREE, (1, 12)), (3, 4), (3, 5), "cannot reshape"),
    (reshape(FREE, (1, 4, None)), (2, 6), (2, 7), "cannot reshape"),
    (reshape(FREE, (1, 4, None)), (2, 2), (1, 3), "cannot reshape"),
]


@pytest.mark.parametrize(("operator", "fits", "fails", "message"), LATE_BOUNDS)
def test_what_depends_on_a_size_is_proven_when_it_is_bound(operator, fits, fails, message):
    assert operator.output in alone(operator).bind([(1, 1, *fits)])
    with pytest.raises(Error, match=message):
        alone(operator).bind([(1, 1, *fails)])


def test_addition_does_not_broadcast():
    graph = alone(add(FREE, codes(FREE.shape, name="other")))
    with pytest.raises(Error, match="cannot add"):
        graph.bind([(1, 1, 4, 4), (1, 1, 1, 4)])
