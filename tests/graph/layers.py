"""Plain layers with unit scales. A keyword replaces any field, valid or not."""

import numpy as np

from bittrue import graph as g
from bittrue.arith import TILES, SoftmaxCircuit
from bittrue.reference import ReferenceExecutor
from tests.oracle import LIMITS


def codes(shape, dtype="uint8", zero_point=0, name="x", axis=1, scale=1):
    scales, zeros = (
        np.full(shape[axis], scale, np.float32),
        np.full(shape[axis], zero_point, np.int32),
    )
    return g.Tensor(name, shape, g.Quantization(dtype, axis, scales, zeros))


def window(kernel, stride=1, pad=0, dilation=1, **options):
    rank = len(kernel)
    return g.Window(kernel, (stride,) * rank, (dilation,) * rank, ((pad, pad),) * rank, **options)


def rescale(multiplier=2**23, shift=23, channels=1):
    return g.Rescale(np.full(channels, multiplier, np.int32), np.full(channels, shift, np.int32))


def full_range(tensor):
    return g.Clamp(*(np.full(tensor.channels, n, np.int32) for n in LIMITS[tensor.dtype]))


def result(source, channels=None, dtype="int32"):
    """An output with free spatial sizes."""
    return codes((1, channels or source.channels, *[None] * len(source.shape[2:])), dtype, name="y")


def layer(kind, source, output, **fields):
    return kind(**{"name": "probe", "inputs": (source,), "outputs": (output,)} | fields)


def rescaled(kind, source, output, **fields):
    defaults = {"rescale": rescale(channels=output.channels), "clamp": full_range(output)}
    return layer(kind, source, output, **defaults | fields)


def convolution(source, kernels, output=None, kind=g.Convolution, **fields):
    weights = np.asarray(kernels, np.int8)
    output = output or result(source, len(weights))
    bias = np.zeros(output.channels, np.int32)
    sliding = fields.get("window") or window(weights.shape[2:])
    defaults = {"weights": weights, "bias": bias, "window": sliding}
    return rescaled(kind, source, output, **defaults | fields)


def winograd(source, name="F2", weight=1, every_gain=1, **fields):
    """One output channel, and a shrink that leaves small values as they are."""
    tile, inputs = TILES[name], source.channels
    defaults = {
        "tile": tile,
        "window": window((3, 3), pad=1),
        "shrink": np.full((tile.taps, inputs), 2**15 - 1, np.int16),
        "gain": np.full((tile.taps, 1), every_gain, np.int32),
    }
    kernels = np.full((tile.taps, 1, inputs), weight)
    return convolution(source, kernels, result(source, 1), g.Winograd, **defaults | fields)


def add(*sources, output=None, **fields):
    output = output or result(sources[0])
    defaults = {
        "inputs": sources,
        "multipliers": np.full((len(sources), output.channels), 2, np.int32),
        "bias": np.zeros(output.channels, np.int64),
        "shift": np.ones(output.channels, np.int32),
        "clamp": full_range(output),
    }
    return layer(g.Add, None, output, **defaults | fields)


def max_pool(source, sliding=None, output=None):
    return layer(g.MaxPool, source, output or result(source, dtype=source.dtype), window=sliding)


def average_pool(source, sliding=None, **fields):
    defaults = {"window": sliding, "count_padding": False}
    return rescaled(g.AveragePool, source, result(source), **defaults | fields)


def table(source, base=0, slope=0, bend=0, **fields):
    """One parabola in every piece."""
    rows = {"bases": base, "slopes": slope, "bends": bend}
    defaults = {name: np.full((1, 32), value, np.int32) for name, value in rows.items()}
    defaults |= {"width_bits": 12, "first": -16, "bend_shift": 0}
    return rescaled(g.Table, source, result(source), **defaults | fields)


def select(source, *rules, **fields):
    defaults = {"rules": rules, "fill": np.full(source.channels, 77, np.int32)}
    return layer(g.Select, source, result(source, dtype=source.dtype), **defaults | fields)


def interpolate(source, *rules, **fields):
    return layer(g.Interpolate, source, result(source, dtype=source.dtype), rules=rules, **fields)


def quantize(output, **fields):
    defaults = {"offset": np.zeros(output.channels, np.float32)}
    return layer(g.Quantize, g.Tensor("reals", output.shape), output, **defaults | fields)


def softmax(source, output=None, **fields):
    output = output or codes(source.shape, "int32", name="y", scale=2**-30)
    defaults = {"axis": 1, "rescale": rescale(channels=source.channels)}
    return layer(g.Softmax, source, output, circuit=SoftmaxCircuit.design(), **defaults | fields)


def alone(operator):
    return g.Graph(operator.inputs, operator.outputs, (operator,))


def run(operator, *values):
    """The layer's trace."""
    sample = [np.asarray(v, t.dtype) for v, t in zip(values, operator.inputs, strict=True)]
    return next(ReferenceExecutor(alone(operator)).layers(sample))[1]
