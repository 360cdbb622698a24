"""The integer graph for a float one, given an algorithm for each convolution."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import singledispatchmethod
from typing import Any, TypeVar

import numpy as np

from bittrue import graph as g
from bittrue.arith.exponent import TERM_BITS
from bittrue.arith.lanes import Array
from bittrue.graph import Graph, Operator, Quantization, Tensor
from bittrue.importer import nodes
from bittrue.importer.nodes import FloatGraph, Node
from bittrue.quantizer import scales
from bittrue.quantizer.calibration import Calibration
from bittrue.quantizer.channels import source_channels
from bittrue.quantizer.elementwise import weighted_sum
from bittrue.quantizer.linear import Target, quantize_linear
from bittrue.quantizer.needs import Need, readers_of
from bittrue.quantizer.options import DIRECT, Options
from bittrue.quantizer.weights import DirectWeights, Weights, WinogradWeights

T = TypeVar("T")
UNLIMITED = (-np.inf, np.inf)


@dataclass(frozen=True)
class Recipe:
    """All that is the same for every choice of algorithms."""

    source: FloatGraph
    needs: dict[str, Need]
    seen: Calibration
    options: Options
    pixels: tuple[Array, Array] | None  # the mean and deviation of an input that is an image
    plain: bool = False  # one scale for each activation, as other tools have by default
    made: dict[Hashable, Any] = field(default_factory=dict, init=False)  # so trials share layers

    def build(self, algorithms: Mapping[nodes.Conv, str]) -> Graph:
        return _Builder(self, algorithms).graph()


class _Builder:
    def __init__(self, recipe: Recipe, algorithms: Mapping[nodes.Conv, str]) -> None:
        self.recipe, self.algorithms = recipe, algorithms
        self.source, self.needs, self.options = recipe.source, recipe.needs, recipe.options
        self.readers = readers_of(self.source)
        self.producers = {name: node for node in self.source.nodes for name in node.outputs}
        self.operators: dict[Operator, None] = {}
        self.values: dict[str, Tensor] = {}  # each float tensor's stand-in, as its producer gave it
        self.ports = {port.name for port in self.source.inputs + self.source.outputs}
        for node in self.source.nodes:
            self.ports |= (
                {*node.inputs, *node.outputs} if isinstance(node, nodes.Foreign) else set()
            )

    def graph(self) -> Graph:
        inputs = tuple(self._float_tensor(port.name) for port in self.source.inputs)
        self.values |= {tensor.name: tensor for tensor in inputs}
        deferred = {self._residual_layer(node) for node in self.source.nodes}
        for node in self.source.nodes:
            if node not in deferred:
                self._lower(node)
        outputs = tuple(self._floats(port.name) for port in self.source.outputs)
        return Graph(inputs, outputs, tuple(self.operators))

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self.recipe.made:
            self.recipe.made[key] = make()
        made: T = self.recipe.made[key]
        return made

    def _emit(self, key: Hashable, make: Callable[[], Operator]) -> Tensor:
        operator = self._once(key, make)
        self.operators[operator] = None
        return operator.output

    def _float_tensor(self, name: str) -> Tensor:
        return self._once(("float", name), lambda: Tensor(name, self.source.shapes[name]))

    def _tensor(self, name: str, codes: Quantization, suffix: str = "") -> Tensor:
        suffix = suffix or (":codes" if name in self.ports else "")
        return Tensor(name + suffix, self.source.shapes[name], codes)

    def _calibrated(self, name: str, suffix: str = "") -> Tensor:
        """A tensor with the codes that its range and its readers call for."""
        need, node, seen = self.needs[name], self.producers.get(name), self.recipe.seen
        wide = need.terminal or (node is not None and self.options.keeps(node, "int16"))
        per_channel = need.per_channel and self.options.scales == "auto" and not self.recipe.plain
        limits = (node.low, node.high) if isinstance(node, nodes.Clamped) else UNLIMITED

        def make() -> Tensor:
            dtype: g.tensor.CodeType = "uint16" if wide else "uint8"
            return self._tensor(
                name,
                scales.activation_codes(seen.ranges[name], dtype, per_channel, limits),
                suffix,
            )

        return self._once(("codes", name, suffix), make)

    def _floats(self, name: str) -> Tensor:
        value = self.values[name]
        if value.codes is None:
            return value
        ends = {"inputs": (value,), "outputs": (self._float_tensor(name),)}
        return self._emit(
            ("floats", value), lambda: g.Dequantize(name=f"{name}:dequantize", **ends)
        )

    def _codes(self, name: str, axis: int, sums: bool = False) -> Tensor:
        """A tensor as codes with its channels on `axis`: of 8 or 16 bits, unless `sums` will do."""
        value = given = self.values[name]
        if value.codes is None:
            value = self._emit(("quantize", given), lambda: self._quantize(given))
        elif value.dtype == "int32" and not sums:
            narrow = self._calibrated(name, ":narrow")
            value = self._emit(
                ("narrow", given),
                lambda: weighted_sum(narrow.name, self.options, [given], narrow, [1.0]),
            )
        if value.axis == axis:
            return value
        label = f"{value.name}:axis{axis}"
        return self._emit(
            ("axis", value, axis), lambda: _reshape(label, value, label, value.shape, axis)
        )

    def _quantize(self, floats: Tensor) -> g.Quantize:
        output, offset = self._calibrated(floats.name, ":codes"), self._offset(floats.name)
        if (pixels := self._pixel_codes(floats.name)) is not None:
            output = self._tensor(floats.name, pixels[0])
        offset = np.broadcast_to(offset, output.channels).astype(np.float32)
        return g.Quantize(
            name=f"{floats.name}:quantize", inputs=(floats,), outputs=(output,), offset=offset
        )

    def _pixel_codes(self, name: str) -> tuple[Quantization, Array] | None:
        """Pixels are codes if only convolutions read them: their biases take the offset."""
        pixels, axis = self.recipe.pixels, self.needs[name].axis
        if pixels is None or name in self.producers or self.options.scales != "auto":
            return None
        direct = all(
            isinstance(node, nodes.Conv) and node.window.rank for node in self.readers[name]
        )
        fits = self.source.shapes[name][axis] == pixels[0].size and pixels[0].min() >= 0
        return scales.pixel_codes(*pixels, axis) if direct and fits else None

    def _offset(self, name: str) -> Array:
        pixels = self._pixel_codes(name)
        return np.zeros(1, np.float32) if pixels is None else pixels[1]

    def _operands(self, node: Node, sums: bool = False) -> tuple[Tensor, ...]:
        return tuple(
            self._codes(name, self.needs[node.outputs[0]].axis, sums) for name in node.inputs
        )

    def _residual_layer(self, node: Node) -> nodes.Conv | None:
        """The convolution whose sums can take in the other side of an addition."""
        plain = (
            isinstance(node, nodes.Affine)
            and not node.offset.any()
            and all((f == 1).all() for f in node.factors)
        )
        if not plain or len(node.inputs) != 2:
            return None
        ranges, axis = self.recipe.seen.ranges, self.needs[node.outputs[0]].axis
        layers = [
            layer
            for name in node.inputs
            if isinstance(layer := self.producers.get(name), nodes.Conv)
            and (layer.low, layer.high) == UNLIMITED
            and len(self.readers[name]) == 1
            and name not in self.ports
            and self.needs[name].axis == axis
            and not self.options.keeps(layer, "int16")
        ]
        # The other side is rounded to 8 bits first, so let that be the narrower.
        return max(layers, key=lambda layer: ranges[layer.outputs[0]].width, default=None)

    def _linear(self, layer: nodes.Conv, last: nodes.Clamped, residual: Tensor | None) -> bool:
        """Add a convolution that ends with `last`, unless the residual cannot join it."""
        (source,), (name,) = self._operands(layer), last.outputs
        algorithm = self.algorithms.get(layer, DIRECT) if source.dtype == "uint8" else DIRECT
        need, limits = self.needs[name], (last.low, last.high)

        def make() -> g.Linear | None:
            if need.takes_sums:
                target = Target(
                    None,
                    lambda unit: self._tensor(name, scales.sum_codes(unit, need.axis)),
                    limits,
                    residual,
                )
            else:
                output = self._calibrated(name)
                target = Target(output.codes, lambda _: output, limits, residual)
            weights = self._weights(layer, source.quantization, algorithm)
            return quantize_linear(
                layer,
                source,
                self._offset(layer.inputs[0]),
                weights,
                target,
                self.options,
            )

        operator = self._once((layer, last, algorithm, source, residual), make)
        if operator is not None:
            self.operators[operator], self.values[name] = None, operator.output
        return operator is not None

    def _weights(self, layer: nodes.Conv, codes: Quantization, algorithm: str) -> Weights:
        seen = self.recipe.seen
        if algorithm == DIRECT:
            return DirectWeights(layer.weights, codes, seen.windows[layer], self.options)
        return WinogradWeights(layer.weights, codes, seen.tiles[layer, algorithm], self.options)

    def _define(self, node: Node, inputs: tuple[Tensor, ...], make: Callable[[], Operator]) -> None:
        self.values[node.outputs[0]] = self._emit((node, inputs), make)

    @singledispatchmethod
    def _lower(self, node: Node) -> None:
        raise NotImplementedError(type(node))

    @_lower.register
    def _convolution(self, node: nodes.Conv) -> None:
        self._linear(node, node, None)

    @_lower.register
    def _affine(self, node: nodes.Affine) -> None:
        (name,), layer = node.outputs, self._residual_layer(node)
        if layer is not None:
            other = next(side for side in node.inputs if side != layer.outputs[0])
            if self._linear(layer, node, self._codes(other, self.needs[name].axis)):
                return
            self._linear(layer, layer, None)
        inputs, output, limits = (
            self._operands(node, sums=True),
            self._calibrated(name),
            (node.low, node.high),
        )
        self._define(
            node,
            inputs,
            lambda: weighted_sum(
                node.name, self.options, inputs, output, node.factors, node.offset, limits
            ),
        )

    @_lower.register
    def _max_pool(self, node: nodes.MaxPool) -> None:
        inputs = self._operands(node)
        output = self._tensor(node.outputs[0], inputs[0].quantization)
        self._define(
            node,
            inputs,
            lambda: g.MaxPool(name=node.name, inputs=inputs, outputs=(output,), window=node.window),
        )

    @_lower.register
    def _average_pool(self, node: nodes.AveragePool) -> None:
        inputs, output = self._operands(node), self._calibrated(node.outputs[0])
        ratio = inputs[0].quantization.scale / output.quantization.scale.astype(np.float64)
        pool = g.AveragePool(
            name=node.name,
            inputs=inputs,
            outputs=(output,),
            window=node.window,
            count_padding=node.count_padding,
            accumulator_bits=self.options.accumulator_bits or 64,
            rescale=scales.rescale_for(ratio),
            clamp=scales.clamp_for(output.quantization),
        )
        self._define(node, inputs, lambda: pool)

    @_lower.register
    def _reshape(self, node: nodes.Reshape) -> None:
        (before,), (name,) = node.inputs, node.outputs
        need, label = self.needs[name], name + (":codes" if name in self.ports else "")
        source = self._codes(before, self.needs[before].axis, self.needs[before].takes_sums)
        self._define(
            node,
            (source,),
            lambda: _reshape(node.name, source, label, self.source.shapes[name], need.axis),
        )

    @_lower.register
    def _softmax(self, node: nodes.Softmax) -> None:
        inputs, (name,), circuit = (
            self._operands(node, sums=True),
            node.outputs,
            self.options.softmax,
        )
        codes, output = inputs[0].quantization, self._float_tensor(name)
        if circuit.form == "shifted":
            output = self._tensor(
                name, scales.sum_codes(np.full(codes.scale.size, 2.0**-TERM_BITS), codes.axis)
            )
        rescale = scales.rescale_for(codes.scale.astype(np.float64) / circuit.step)
        layer = g.Softmax(
            name=node.name,
            inputs=inputs,
            outputs=(output,),
            axis=node.axis,
            rescale=rescale,
            circuit=circuit,
        )
        self._define(node, inputs, lambda: layer)

    @_lower.register
    def _foreign(self, node: nodes.Foreign) -> None:
        inputs, outputs = (
            tuple(map(self._floats, node.inputs)),
            tuple(map(self._float_tensor, node.outputs)),
        )
        onnx = np.frombuffer(node.onnx, np.uint8)
        self._emit(
            node,
            lambda: g.FloatSegment(
                name=node.name, inputs=inputs, outputs=outputs, onnx=onnx, operators=node.operators
            ),
        )
        self.values |= {tensor.name: tensor for tensor in outputs}


def _reshape(name: str, source: Tensor, label: str, shape: nodes.Shape, axis: int) -> g.Reshape:
    codes = source.quantization
    channels = source_channels(source.shape, codes.axis, shape, axis)
    if channels is None:
        assert np.ptp(codes.scale) == np.ptp(codes.zero_point) == 0, "its need is for one scale"
        channels = np.zeros(shape[axis] or 1, np.int64)
    carried = Quantization(codes.dtype, axis, codes.scale[channels], codes.zero_point[channels])
    return g.Reshape(name=name, inputs=(source,), outputs=(Tensor(label, shape, carried),))
