"""A graph with every integer operator in it."""

from functools import cache

from bittrue import graph as g
from bittrue.arith import TILES
from tests.cpu.harness import PADDED
from tests.random_layers import WideBuilder


@cache
def every_operator(seed):
    """Side by side on one input, so that no layer's saturation hides another's fault."""
    b = WideBuilder(seed, free=bool(seed))
    x = b.quantize(b.input((1, (19, 8)[seed], 7, 10), "float32"), "uint8")
    wide, long = b.add([x], "uint16"), b.convolution(x, channels=70, dtype="uint16")
    made = [
        *(b.winograd(x, tile, 11) for tile in list(TILES)[seed::2]),
        b.convolution(x, PADDED, x.channels, "uint8"),
        b.convolution(wide, PADDED, 5),
        b.convolution(long, g.Window((5, 5), (1, 1), (1, 1), ((2, 2), (2, 2))), 3),
        *(b.grouped(source, depthwise=True, transposed=False) for source in (x, wide)),
        b.grouped(x, depthwise=False, transposed=True),
        b.table(x),
        b.gate(b.convolution(x, dtype="int32", reach=10**4)),
        *(b.pool(x, kind, whole) for kind in (g.MaxPool, g.AveragePool) for whole in (0, 1)),
        *(b.softmax(x, form) for form in ("shifted", "ieee754")),
        *(make(x) for make in (b.multiply, b.broadcast_sum, b.select, b.interpolate)),
        *(make(x) for make in (b.transpose, b.concat, b.depth_to_space, b.reshape)),
        b.dequantize(b.add([x, wide], "int32")),
    ]
    return b.graph(*made), b.values[x]
