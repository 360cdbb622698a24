"""Seeded integer graphs with odd shapes and extreme codes, for comparing back ends."""

import math

import numpy as np

from bittrue import graph as g
from bittrue.arith import TILES, SoftmaxCircuit, split_multiplier
from bittrue.arith.codes import code_range
from bittrue.errors import Error
from bittrue.reference import ReferenceExecutor

CHANNELS = (1, 2, 3, 5, 8, 15, 16, 17, 24, 32, 33, 47, 64, 70)


def extreme(rng, low, high, shape, dtype):
    """Uniform values, a third of them at a limit."""
    values = rng.integers(low, high + 1, shape)
    return np.where(rng.random(shape) < 1 / 3, rng.choice([low, high], shape), values).astype(dtype)


def random_input(rng, tensor, shape):
    if tensor.codes is None:
        ties = rng.integers(-600, 600, shape) / 2
        values = np.where(rng.random(shape) < 0.5, ties, rng.normal(0, 100, shape))
        return np.where(rng.random(shape) < 0.02, values * 1e30, values).astype(np.float32)
    return extreme(rng, *code_range(tensor.dtype), shape, tensor.dtype)


class Builder:
    """Adds layers to a graph, with multipliers that keep a sample's codes spread out."""

    def __init__(self, seed, free=False):
        self.rng, self.free = np.random.default_rng(seed), free
        self.inputs, self.operators, self.values = [], [], {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def tensor(self, shape, dtype, axis=1, free=False):
        name = f"t{len(self.values)}"
        declared = (*shape[:2], *[None] * (len(shape) - 2)) if free else shape
        if dtype == "float32":
            return g.Tensor(name, declared)
        zero = np.zeros(shape[axis], np.int32)
        if dtype != "int32" and self.rng.random() < 0.7:
            zero = extreme(self.rng, *code_range(dtype), shape[axis], np.int32)
        scale = self.rng.choice(np.float32([1, 0.5, 0.37, 3.1]), shape[axis])
        return g.Tensor(name, declared, g.Quantization(dtype, axis, scale, zero))

    def like(self, source, shape, dtype, axis=None):
        axis = source.axis if axis is None else axis
        return self.tensor(shape, dtype, axis, free=None in source.shape)

    def input(self, shape, dtype, axis=1):
        tensor = self.tensor(shape, dtype, axis, self.free)
        self.inputs.append(tensor)
        self.values[tensor] = random_input(self.rng, tensor, shape)
        return tensor

    def shape(self, tensor):
        return self.values[tensor].shape

    def record(self, layer):
        sources = tuple(dict.fromkeys(layer.inputs or self.inputs))
        executor = ReferenceExecutor(g.Graph(sources, layer.outputs, (layer,)))
        return next(executor.layers([self.values[tensor] for tensor in sources]))[1]

    def append(self, kind, inputs, output, **fields):
        layer = kind(name=f"layer{len(self.operators)}", inputs=inputs, outputs=(output,), **fields)
        self.values[output] = self.record(layer).output
        self.operators.append(layer)
        return output

    def rescale(self, reals):
        return g.Rescale(*(part.astype(np.int32) for part in split_multiplier(reals)))

    def gains(self, channels, typical):
        """Multipliers near `typical`; powers of two among them make ties."""
        reals = typical * 2 ** self.rng.uniform(-1, 1, channels)
        return np.where(self.rng.random(channels) < 0.4, 2 ** np.rint(np.log2(reals)), reals)

    def clamp(self, output):
        low, high = (np.full(output.channels, n, np.int32) for n in code_range(output.dtype))
        zero = output.quantization.zero_point
        capped = np.minimum(zero + 100, high)
        return g.Clamp(*self.pick((low, high), (low, high), (zero, high), (zero, capped)))

    def code_type(self):
        return self.pick("uint8", "uint8", "uint8", "uint8", "uint16")

    def window(self, sizes, pool=False):
        while True:
            draws = [(1, 1, 2, 3, 3, 5), (1, 1, 2, 3), (1, 1, 1, 2)]
            parts = [tuple(self.pick(*choices) for _ in sizes) for choices in draws]
            pads = tuple((self.pick(0, 0, 1, 2), self.pick(0, 0, 1, 3)) for _ in sizes)
            same = self.pick(None, None, None, "upper", "lower")
            window = g.Window(*parts, pads, same, ceil_mode=pool and self.pick(False, True))
            try:
                window.output_sizes(sizes)
            except Error:
                continue
            return window

    def linear(self, kind, source, window, channels, dtype, residual, reach=None, **fields):
        shape = (*self.shape(source)[:-1], channels)
        if window.rank:
            shape = (1, channels, *window.output_sizes(self.shape(source)[2:]))
        output, inputs = self.like(source, shape, dtype or self.code_type()), (source,)
        twins = [t for t, v in self.values.items() if v.shape == shape and t.shape == output.shape]
        twins = [t for t in twins if t.dtype in ("uint8", "uint16") and t.axis == output.axis]
        if self.free:  # shapes that are equal by chance would differ at another size
            keeps_size = not window.spacing and set(window.strides) <= {1}
            twins = [t for t in twins if t is source and keeps_size]
        if twins and residual:
            inputs += (self.pick(*twins),)
            fields["residual_gain"] = self.rng.integers(1, 900, channels, np.int32)
        fields |= {"window": window, "clamp": self.clamp(output)}
        fields["bias"] = self.rng.integers(-9000, 9000, channels, np.int32)
        unscaled = self.rescale(np.full(channels, 1e-6))
        trial = kind(name="", inputs=inputs, outputs=(output,), rescale=unscaled, **fields)
        reach = reach or {"uint8": 100, "uint16": 20_000, "int32": 10**6}[output.dtype]
        typical = reach / max(np.abs(self.record(trial).sums).mean(), 1)
        rescale = self.rescale(self.gains(channels, min(typical, 1000)))
        return self.append(kind, inputs, output, rescale=rescale, **fields)

    def convolution(
        self, source, window=None, channels=None, dtype=None, residual=True, reach=None
    ):
        sizes = self.shape(source)[2:]
        pointwise = g.Window(*[(1,) * len(sizes)] * 3, ((0, 0),) * len(sizes))
        window = window or self.pick(pointwise, self.window(sizes), self.window(sizes))
        channels = channels or self.pick(source.channels, self.pick(*CHANNELS))
        weights = extreme(self.rng, -127, 127, (channels, source.channels, *window.kernel), np.int8)
        return self.linear(
            g.Convolution, source, window, channels, dtype, residual, reach, weights=weights
        )

    def winograd(
        self,
        source,
        tile=None,
        channels=None,
        dtype=None,
        pads=None,
        residual=True,
        reach=None,
        groups=1,
    ):
        tile = TILES[tile or self.pick(*TILES)]
        channels = channels or self.pick(source.channels, self.pick(*CHANNELS))
        small = min(self.shape(source)[2:]) < 3
        pads = pads or self.pick(((1, 1), (1, 1)), ((1, 1), (1, 1)) if small else ((0, 0), (2, 0)))
        fields = {
            "tile": tile,
            "groups": groups,
            "weights": extreme(
                self.rng, -127, 127, (tile.taps, channels, source.channels // groups), np.int8
            ),
            "shrink": extreme(
                self.rng, 0, self.pick(4000, 2**15 - 1), (tile.taps, source.channels), np.int16
            ),
            "gain": extreme(
                self.rng, 1, 2 if tile.name == "F4" else 16, (tile.taps, channels), np.int32
            ),
        }
        window = g.Window((3, 3), (1, 1), (1, 1), pads)
        return self.linear(g.Winograd, source, window, channels, dtype, residual, reach, **fields)

    def add(self, sources, dtype=None):
        output = self.like(sources[0], self.shape(sources[0]), dtype or self.code_type())
        bits, channels = self.pick(4, 12, 24), output.channels
        wider = np.dtype(sources[0].dtype).itemsize - np.dtype(output.dtype).itemsize
        fields = {
            "multipliers": extreme(
                self.rng, 1 - 2**bits, 2**bits - 1, (len(sources), channels), np.int32
            ),
            "bias": self.rng.integers(-(2**bits) * 9, 2**bits * 9, channels),
            "shift": self.rng.integers(0, 2, channels, np.int32)
            + np.int32(max(bits + 8 * wider, 1)),
        }
        return self.append(g.Add, tuple(sources), output, clamp=self.clamp(output), **fields)

    def pool(self, source, kind=None, whole=None):
        shape = self.shape(source)
        whole = self.rng.random() < 0.15 if whole is None else whole
        window = None if whole else self.window(shape[2:], pool=True)
        sizes = (1,) * (len(shape) - 2) if whole else window.output_sizes(shape[2:])
        kind, shape = kind or self.pick(g.MaxPool, g.AveragePool), (*shape[:2], *sizes)
        dtype = source.dtype if kind is g.MaxPool else self.code_type()
        output = self.tensor(shape, dtype) if whole else self.like(source, shape, dtype)
        if kind is g.MaxPool:
            return self.append(kind, (source,), output, window=window)
        ratio = code_range(dtype)[1] / code_range(source.dtype)[1]
        fields = {
            "rescale": self.rescale(self.gains(source.channels, ratio)),
            "clamp": self.clamp(output),
        }
        return self.append(
            kind, (source,), output, window=window, count_padding=self.pick(False, True), **fields
        )

    def reshape(self, source):
        """Into three axes, with the channels on any."""
        count = math.prod(self.shape(source))
        first = self.pick(*(n for n in range(1, count + 1) if count % n == 0))
        shape = (1, first, count // first)
        output = self.tensor(shape, source.dtype, self.pick(1, 2))
        if None in source.shape:
            output = self.tensor(
                (1, source.channels, count // source.channels), source.dtype, free=True
            )
        return self.append(g.Reshape, (source,), output)

    def softmax(self, source, form=None):
        form, shape = form or self.pick("shifted", "ieee754"), self.shape(source)
        circuit = SoftmaxCircuit.design(
            self.pick("linear", "quadratic", "chords"), form, self.pick(6, 12, 16, 24)
        )
        output = self.like(source, shape, "float32")
        if form == "shifted":
            zero = np.zeros(source.channels, np.int32)
            codes = g.Quantization(
                "int32", source.axis, np.full(source.channels, 2**-30, np.float32), zero
            )
            output = g.Tensor(output.name, output.shape, codes)
        spread = max(np.abs(self.values[source].astype(float)).mean(), 1)
        rescale = self.rescale(self.gains(source.channels, min(5 / circuit.step / spread, 2**20)))
        axis = self.rng.integers(1, len(shape))
        return self.append(
            g.Softmax, (source,), output, axis=int(axis), rescale=rescale, circuit=circuit
        )

    def quantize(self, source, dtype=None, axis=1):
        output = self.like(source, self.shape(source), dtype or self.code_type(), axis)
        offset = self.rng.choice(np.float32([0, 0, 0.5, -0.325]), output.channels)
        return self.append(g.Quantize, (source,), output, offset=offset)

    def dequantize(self, source):
        return self.append(
            g.Dequantize, (source,), self.like(source, self.shape(source), "float32")
        )

    def grow(self, source):
        """One random layer that suits a tensor of 8- or 16-bit codes."""
        shape, choice = self.shape(source), self.rng.random()
        twins = [
            t
            for t, v in self.values.items()
            if v.shape == shape and t.shape == source.shape and t.codes
        ]
        if choice < 0.12:
            return self.add([source, self.pick(*(t for t in twins if t.axis == source.axis))])
        if choice < 0.2:
            return self.reshape(source)
        if source.axis != 1:
            return self.convolution(source, g.Window())
        if choice < 0.4:
            return self.pool(source)
        if choice < 0.7 and len(shape) == 4 and source.dtype == "uint8":
            return self.winograd(source)
        return self.convolution(source)

    def graph(self, *outputs):
        return g.Graph(tuple(self.inputs), outputs, tuple(self.operators))


def random_graph(seed, layers=4):
    """A graph, and the shape of a sample of its input. Every fourth has free sizes."""
    b = Builder(seed, free=seed % 4 == 3)
    sizes = [int(n) for n in b.rng.integers(1, 20, b.pick(2, 2, 2, 2, 1))]
    tensor = b.input((1, b.pick(*CHANNELS), *sizes), b.pick("float32", "uint8", "uint8", "uint16"))
    tensor = tensor if tensor.codes else b.quantize(tensor)
    made = [tensor := b.grow(tensor) for _ in range(layers)]
    ending = b.pick(b.dequantize, b.dequantize, b.softmax, lambda last: b.add([last], "int32"))
    return b.graph(ending(tensor), b.pick(*made), tensor), b.shape(b.inputs[0])
