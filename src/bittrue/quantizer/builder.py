"""The tensors of an integer graph as it grows, in whichever form each reader asks for."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bittrue import graph as g
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import ARGUMENT_BITS
from bittrue.errors import require
from bittrue.graph import Operator, Quantization, Tensor
from bittrue.graph.tensor import CodeType
from bittrue.importer import nodes
from bittrue.importer.nodes import FloatGraph, Node
from bittrue.quantizer import scales
from bittrue.quantizer.calibration import Calibration
from bittrue.quantizer.channels import source_channels
from bittrue.quantizer.crew import Crew, Job
from bittrue.quantizer.curves import Fit, fit_table
from bittrue.quantizer.elementwise import weighted_sum
from bittrue.quantizer.gates import GateFit, fit_gate
from bittrue.quantizer.needs import Need, Width, readers_of, with_copies
from bittrue.quantizer.options import Options


@dataclass(frozen=True)
class Recipe:
    """All that trials have in common."""

    source: FloatGraph
    needs: dict[str, Need]
    seen: Calibration
    options: Options
    pixels: tuple[Array, Array] | None  # the mean and deviation of an input that is an image
    crew: Crew
    plain: bool = False  # one scale for each activation, as other tools have by default
    made: dict[Hashable, Any] = field(default_factory=dict, init=False)  # so trials share layers


class Builder:
    def __init__(
        self, recipe: Recipe, algorithms: Mapping[nodes.Conv, str], wide: frozenset[str]
    ) -> None:
        self.recipe, self.algorithms = recipe, algorithms
        self.wide = with_copies(recipe.source, wide)
        self.source, self.needs, self.options = recipe.source, recipe.needs, recipe.options
        self.readers = readers_of(self.source)
        self.producers = {name: node for node in self.source.nodes for name in node.outputs}
        self.operators: dict[Operator, None] = {}
        self.pending: list[Job[Any]] = []  # layers that it went on without
        self.ports = {port.name for port in self.source.inputs + self.source.outputs}
        for node in self.source.nodes:
            if isinstance(node, nodes.Foreign):
                self.ports.update(node.inputs, node.outputs)
        self.size_givers = {getattr(node, "like", None) for node in self.source.nodes}
        # Each float tensor's stand-in, as its producer gave it.
        self.values = {port.name: self.float_tensor(port.name) for port in self.source.inputs}

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self.recipe.made:
            self.recipe.made[key] = make()
        made: T = self.recipe.made[key]
        return made

    def emit(self, key: Hashable, make: Callable[[], Operator]) -> Tensor:
        operator = self.once(key, make)
        self.operators[operator] = None
        return operator.output

    def define(
        self,
        node: Node,
        kind: type[Operator],
        inputs: tuple[Tensor, ...],
        output: Tensor,
        fields: Callable[[], dict[str, Any]],
    ) -> None:
        """Add the operator that stands for a node. Only a new one needs its fields worked out."""
        self.values[node.outputs[0]] = self.emit(
            (node, inputs, output),
            lambda: kind(name=node.name, inputs=inputs, outputs=(output,), **fields()),
        )

    def float_tensor(self, name: str) -> Tensor:
        return self.once(("float", name), lambda: Tensor(name, self.source.shapes[name]))

    def tensor(self, name: str, codes: Quantization, suffix: str = "") -> Tensor:
        """The same codes give the same object, so that later layers need not be made again."""
        label = name + (suffix or (":codes" if name in self.ports else ""))
        key = label, codes.dtype, codes.axis, codes.scale.tobytes(), codes.zero_point.tobytes()
        return self.once(key, lambda: Tensor(label, self.source.shapes[name], codes))

    def calibrated(
        self, name: str, dtype: CodeType | None = None, per_channel: bool = True
    ) -> Quantization:
        """The codes that a tensor's range and its readers call for."""
        need, node, readers = self.needs[name], self.producers.get(name), self.readers[name]
        if dtype is None:
            if (given := self.given(name)) is not None:
                return given
            if (
                len(readers) == 1
                and isinstance(readers[0], nodes.Function)
                and name not in self.ports
            ):
                return self.table_codes(readers[0], need.axis)
            narrow = (
                need.width is Width.NARROW and name not in self.wide and self.recipe.seen.fitted
            )
            # Probabilities get 16 bits, unless those would leave the next sum no room for weights.
            fine = isinstance(node, nodes.Softmax) and self.options.accumulator_bits is None
            dtype = "uint8" if narrow and not fine else "uint16"
        per_channel &= need.per_channel and self.options.scales == "auto" and not self.recipe.plain
        limits = (0, 1) if isinstance(node, nodes.Softmax) else limits_of(node)
        seen = self.recipe.seen.range_of(name)
        return self.once(
            (name, dtype, per_channel),
            lambda: scales.activation_codes(seen, dtype, per_channel, limits),
        )

    def given(self, name: str) -> Quantization | None:
        """A quantized model's own codes for a tensor, or for the only copy that is made of it."""
        axis, readers = self.needs[name].axis, self.readers[name]
        if name not in self.source.given and len(readers) == 1 and is_identity(readers[0]):
            name = readers[0].outputs[0]
        if (given := self.source.given.get(name)) is None:
            return None
        require(
            given.axis in (None, axis),
            f"{name!r} has scales along axis {given.axis}, not its channels'",
        )
        return scales.given_codes(given, axis, self.source.shapes[name][axis] or 1)

    def fit(self, node: nodes.Function) -> Fit:
        ends = self.recipe.seen.range_of(node.inputs[0]).ends
        return self.once(("fit", node), lambda: fit_table(node.evaluate, *ends))

    def gate(self, node: nodes.Function) -> GateFit | None:
        (source,), (name,) = node.inputs, node.outputs
        codes, seen = self.calibrated(name), self.recipe.seen.range_of(source)
        if not self.recipe.seen.fitted or (seen.axis, node.axis) != (codes.axis, None):
            return None

        def make() -> GateFit | None:
            has_own_scales = self.given(name) is None and bool(np.ptp(codes.scale))
            return fit_gate(node.evaluate, seen, codes, has_own_scales)

        return self.once(("gate", node, codes), make)

    def saturating_bits(self, name: str, codes: Quantization) -> int:
        """The width past which all of a tensor's codes mean the same to its readers."""
        if codes.dtype != "int32":
            return 8 * np.dtype(codes.dtype).itemsize
        reader = self.readers[name][0]
        return 16 if isinstance(reader, nodes.Function) and self.gate(reader) else ARGUMENT_BITS

    def table_codes(self, node: nodes.Function, axis: int) -> Quantization:
        gate, channels = self.gate(node), self.source.shapes[node.inputs[0]][axis] or 1

        def make() -> Quantization:
            return scales.sum_codes(np.full(channels, (gate or self.fit(node)).scale), axis)

        return self.once(("table codes", node, gate, axis), make)

    def floats(self, name: str) -> Tensor:
        value, output = self._value(name, self.needs[name].axis), self.float_tensor(name)
        if value.codes is None:
            return value
        return self.emit(
            ("floats", name, value),
            lambda: g.Dequantize(name=f"{name}:dequantize", inputs=(value,), outputs=(output,)),
        )

    def codes(self, name: str, axis: int, sums: bool = False) -> Tensor:
        """A tensor as codes with its channels on `axis`: of 8 or 16 bits, unless `sums` will do."""
        value = self._value(name, axis)
        if value.codes is None:
            value = self._quantized(name, value)
        elif value.dtype == "int32" and not sums:
            value = self.requantized(name, value, self.calibrated(name), "narrow")
        if value.axis != axis:
            source, codes = self.reshaped(name, value, value.shape, axis)
            output = self.tensor(name, codes, f":{codes.dtype}:axis{axis}")
            value = self.emit(
                (source, output),
                lambda: g.Reshape(name=output.name, inputs=(source,), outputs=(output,)),
            )
        return value

    def operands(self, node: Node, sums: bool = False) -> tuple[Tensor, ...]:
        axis = self.needs[node.outputs[0]].axis
        return tuple(self.codes(name, axis, sums) for name in node.inputs)

    def requantized(self, name: str, value: Tensor, codes: Quantization, purpose: str) -> Tensor:
        """A rescale sums nothing, so like a layer's own it needs no room in an accumulator."""
        if scales.same_codes(value.quantization, codes):
            return value
        output = self.tensor(name, codes, f":{purpose}")
        return self.emit((value, output), lambda: weighted_sum(output.name, [value], output, [1.0]))

    def uniform(self, name: str, value: Tensor) -> Tensor:
        """The tensor with one scale for all of its channels."""
        if np.ptp(value.quantization.scale) == np.ptp(value.quantization.zero_point) == 0:
            return value
        codes = self.calibrated(name, "uint8" if value.dtype == "uint8" else "uint16", False)
        channels = np.zeros(value.channels, np.int64)
        return self.requantized(
            name, value, scales.carried(codes, value.axis, channels), f"uniform{value.axis}"
        )

    def reshaped(
        self, name: str, value: Tensor, shape: nodes.Shape, axis: int
    ) -> tuple[Tensor, Quantization]:
        """A form of the tensor that can take a new shape, and its codes' meaning there."""
        channels = source_channels(value.shape, value.axis, shape, axis)
        if channels is None:
            value, channels = self.uniform(name, value), np.zeros(shape[axis] or 1, np.int64)
        return value, scales.carried(value.quantization, axis, channels)

    def pixel_codes(self, name: str) -> tuple[Quantization, Array] | None:
        """Pixels are codes if only convolutions read them: their biases take the offset."""
        while isinstance(node := self.producers.get(name), nodes.Transpose):
            (name,) = node.inputs
        pixels, axis = self.recipe.pixels, self.needs[name].axis
        if pixels is None or name in self.producers or self.options.scales != "auto":
            return None
        fits = self.source.shapes[name][axis] == pixels[0].size and pixels[0].min() >= 0
        return scales.pixel_codes(*pixels, axis) if fits and self._is_convolved(name) else None

    def _is_convolved(self, name: str) -> bool:
        """Whether a tensor's 8-bit codes go, as they are or transposed, to convolutions alone."""

        def convolves(node: Node) -> bool:
            if isinstance(node, nodes.Transpose):
                return node.outputs[0] not in self.ports and self._is_convolved(node.outputs[0])
            return isinstance(node, nodes.Conv) and node.window.rank > 0 and not node.window.spacing

        need = self.needs[name]
        as_it_is = need.per_channel and need.width is Width.NARROW and name not in self.wide
        return as_it_is and all(map(convolves, self.readers[name]))

    def _quantized(self, name: str, floats: Tensor) -> Tensor:
        codes, offset = self.pixel_codes(name) or (self.calibrated(name), np.zeros(1, np.float32))
        output, offset = self.tensor(name, codes, ":codes"), np.resize(offset, codes.scale.size)
        return self.emit(
            (floats, output),
            lambda: g.Quantize(
                name=f"{name}:quantize", inputs=(floats,), outputs=(output,), offset=offset
            ),
        )

    def _value(self, name: str, axis: int) -> Tensor:
        """A constant is made for each reader, with the channels where that one has them."""
        node = self.producers.get(name)
        if not isinstance(node, nodes.Constant):
            return self.values[name]
        codes, values = scales.constant_codes(node.values, axis)
        output = self.tensor(name, codes, f":axis{axis}")
        return self.emit(
            output, lambda: g.Constant(name=output.name, inputs=(), outputs=(output,), codes=values)
        )


def limits_of(node: Node | None) -> tuple[float, float]:
    return (node.low, node.high) if isinstance(node, nodes.Clamped) else (-np.inf, np.inf)


def is_plain_sum(node: Node) -> bool:
    return (
        isinstance(node, nodes.Affine)
        and not node.offset.any()
        and all((f == 1).all() for f in node.factors)
    )


def is_identity(node: Node) -> bool:
    return is_plain_sum(node) and len(node.inputs) == 1 and limits_of(node) == limits_of(None)
