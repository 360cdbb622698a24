"""Random groups, tables, products and movements, beside those of `random_graphs`."""

import numpy as np

from bittrue import graph as g
from bittrue.arith.codes import code_range
from bittrue.arith.pieces import PIECES
from bittrue.graph.indexing import WHOLE, Cut, Padding, Picks, Sampling
from tests.random_graphs import CHANNELS, Builder, extreme


class WideBuilder(Builder):
    def tensor_as(self, source, shape, axis=None, declared=None):
        """A tensor of the source's type. Free sizes stay where they were, unless `declared`."""
        made = self.tensor(shape, source.dtype, source.axis if axis is None else axis)
        declared = declared or tuple(
            old and new for old, new in zip(source.shape, shape, strict=True)
        )
        return g.Tensor(made.name, declared, made.codes)

    def grouped(self, source, depthwise=None, transposed=None, dtype=None, reach=None):
        inputs, sizes = source.channels, self.shape(source)[2:]
        groups, channels = inputs, inputs
        if not (self.rng.random() < 0.6 if depthwise is None else depthwise):
            groups = self.pick(*(n for n in range(1, inputs + 1) if inputs % n == 0))
            channels = groups * self.pick(1, 2, 3, 8, 19)
        plain = g.Window(
            *[(n,) * len(sizes) for n in (self.pick(3, 5), 1, 1)], ((2, 2),) * len(sizes)
        )
        window = self.pick(plain, self.window(sizes))
        if self.rng.random() < 0.3 if transposed is None else transposed:
            pads = tuple(
                (span - self.pick(1, 1, 2), span - self.pick(0, 1)) for span in window.spans
            )
            spacing = tuple(self.pick(1, 2, 2, 3) for _ in sizes)
            pads = tuple(
                (before if size > 1 else abs(before), after)
                for (before, after), size in zip(pads, sizes, strict=True)
            )
            window = g.Window(
                window.kernel, (1,) * len(sizes), window.dilations, pads, spacing=spacing
            )
        weights = extreme(
            self.rng, -128, 127, (channels, inputs // groups, *window.kernel), np.int8
        )
        return self.linear(
            g.Convolution,
            source,
            window,
            channels,
            dtype,
            True,
            reach,
            weights=weights,
            groups=groups,
        )

    def table(self, source, dtype=None):
        if source.dtype != "int32":
            source = self.add([source], "int32")
        output = self.like(source, self.shape(source), dtype or self.code_type())
        shape = (self.pick(1, 1, source.channels), PIECES)
        fields = {
            "width_bits": self.pick(0, 12, 16),
            "first": int(self.rng.integers(-PIECES, 1)),
            "bend_shift": self.pick(22, 31),
            "bases": extreme(self.rng, -(2**30), 2**30, shape, np.int32),
            "slopes": extreme(self.rng, -500, 500, shape, np.int32),
            "bends": extreme(self.rng, -2000, 2000, shape, np.int32),
            "rescale": self.rescale(
                self.gains(source.channels, code_range(output.dtype)[1] / 2**24)
            ),
        }
        if fields["first"] % 3 == 0:  # two lines that meet at zero
            sides = np.where(fields["first"] + np.arange(PIECES) < 0, 0, -1)
            fields["slopes"] = fields["slopes"][:, sides].copy()
            fields["bases"] = fields["bases"][:, :1].repeat(PIECES, 1)
            fields["bends"] *= 0
        return self.append(g.Table, (source,), output, clamp=self.clamp(output), **fields)

    def gate(self, source, dtype=None):
        if source.dtype != "int32":
            source = self.add([source], "int32")
        output = self.like(source, self.shape(source), dtype or self.code_type())
        channels = source.channels
        steep = self.pick(300, 8000)
        fields = {
            "shrink": extreme(self.rng, 0, self.pick(300, 2**15 - 1), channels, np.int16),
            "width_bits": self.pick(0, 7, 10),
            "first": self.pick(0, -PIECES, int(self.rng.integers(-PIECES, 1))),
            "bases": extreme(self.rng, 2 * steep - 32767, 32766 - 2 * steep, PIECES, np.int16),
            "slopes": extreme(self.rng, -steep, steep, PIECES, np.int16),
            "bends": extreme(self.rng, -steep, steep, PIECES, np.int16) * self.pick(0, 1, 1),
            "shift": extreme(self.rng, 17, self.pick(24, 31), channels, np.int32),
        }
        return self.append(g.Gate, (source,), output, clamp=self.clamp(output), **fields)

    def convolution_with_table(self, source):
        maker = self.pick(self.convolution, self.grouped)
        if len(source.shape) == 4 and source.dtype == "uint8":
            maker = self.pick(maker, maker, self.winograd)
        if self.rng.random() < 0.5:
            return self.table(maker(source, dtype="int32"))
        return self.gate(maker(source, dtype="int32", reach=self.pick(10**4, 10**6)))

    def constant(self, source):
        """Something to broadcast over the source."""
        shape = tuple(self.pick(1, size or 1) for size in source.shape)
        output = self.tensor(shape, self.code_type(), source.axis)
        codes = extreme(self.rng, *code_range(output.dtype), shape, output.dtype)
        return self.append(g.Constant, (), output, codes=codes)

    def broadcast_sum(self, source):
        return self.add([source, self.constant(source)])

    def multiply(self, source):
        other = self.pick(source, None, None) or self.constant(source)
        output = self.like(source, self.shape(source), self.code_type())
        low, high = (code_range(t.dtype)[1] for t in (source, other))
        rescale = self.rescale(
            self.gains(source.channels, 2 * code_range(output.dtype)[1] / low / high)
        )
        inputs = self.pick((source, other), (other, source))
        return self.append(g.Multiply, inputs, output, rescale=rescale, clamp=self.clamp(output))

    def sampling(self):
        coordinates = self.pick("half_pixel", "align_corners", "asymmetric")
        return Sampling(
            scale=self.pick(1.0, 1.5, 2.0),
            coordinates=coordinates,
            nearest=self.pick("floor", "round_prefer_ceil"),
        )

    def rule(self, size):
        mode = self.pick("constant", "constant", "reflect", "edge", "wrap")
        return self.pick(
            WHOLE,
            Cut(size // 2),
            Cut(None, None, self.pick(-1, 2)),
            Padding(self.pick(0, 1, 3), self.pick(0, 2), mode),
            Picks(tuple(self.rng.permutation(size).tolist())),
            self.sampling(),
        )

    def select(self, source):
        rules = (WHOLE, *map(self.rule, self.shape(source)[1:]))
        shape = tuple(
            len(rule.positions(size)) for rule, size in zip(rules, self.shape(source), strict=True)
        )
        output = self.tensor_as(source, shape)
        fill = extreme(self.rng, *code_range(output.dtype), output.channels, np.int32)
        return self.append(g.Select, (source,), output, rules=rules, fill=fill)

    def interpolate(self, source):
        rules, shape = tuple(self.sampling() for _ in source.shape[2:]), self.shape(source)
        sizes = [len(rule.centres(size)) for rule, size in zip(rules, shape[2:], strict=True)]
        return self.append(
            g.Interpolate, (source,), self.tensor_as(source, (*shape[:2], *sizes)), rules=rules
        )

    def transpose(self, source):
        """There and back, by way of a layer that reads the moved tensor."""
        order = (0, *self.rng.permutation(range(1, len(source.shape))).tolist())
        for step in (order, tuple(np.argsort(order).tolist())):
            shape, declared = (
                tuple(sizes[axis] for axis in step) for sizes in (self.shape(source), source.shape)
            )
            output = self.tensor_as(source, shape, step.index(source.axis), declared)
            source = self.append(g.Transpose, (source,), output, order=step)
        return source

    def concat(self, source):
        axis, shape = int(self.rng.integers(1, len(source.shape))), list(self.shape(source))
        parts = (source, self.add([source], source.dtype), source)
        shape[axis] *= len(parts)
        return self.append(g.Concat, parts, self.tensor_as(source, tuple(shape)), axis=axis)

    def depth_to_space(self, source):
        if len(source.shape) < 4:
            return self.concat(source)
        block, channels = self.pick(2, 3), self.pick(1, 3, 17)
        source = self.convolution(source, channels=channels * block**2)
        shape = (1, channels, *(size * block for size in self.shape(source)[2:]))
        return self.append(g.DepthToSpace, (source,), self.tensor_as(source, shape), block=block)


def random_mobile_graph(seed, layers=3):
    """A graph, and the shape of a sample of its input. Every fourth has free sizes."""
    b = WideBuilder(seed, free=seed % 4 == 3)
    sizes = [int(n) for n in b.rng.integers(1, 13, b.pick(2, 2, 2, 2, 1))]
    tensor = b.input((1, b.pick(*CHANNELS), *sizes), b.pick("uint8", "uint8", "uint16"))
    makers = [
        b.grouped,
        b.grouped,
        b.grouped,
        b.table,
        b.gate,
        b.convolution_with_table,
        b.convolution_with_table,
        b.broadcast_sum,
        b.multiply,
    ]
    makers += [b.select, b.interpolate, b.transpose, b.concat, b.depth_to_space]
    made = [tensor := b.pick(*makers)(tensor) for _ in range(layers)]
    return b.graph(*made), b.shape(b.inputs[0])
