"""The integer graph of one sample, which alone decides every output bit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.errors import Error, require
from bittrue.graph.foreign import FloatSegment
from bittrue.graph.gate import Gate
from bittrue.graph.limits import require_node_count, require_tensor_size
from bittrue.graph.linear import Linear
from bittrue.graph.operator import Operator
from bittrue.graph.pooling import Pool
from bittrue.graph.table import Table
from bittrue.graph.tensor import Shape, Tensor
from bittrue.graph.window import Window

MOST_LIVE_VALUES = 2**32  # in one sample, padding included


@dataclass(frozen=True, eq=False)
class Graph:
    """A batch is samples joined along axis 0, and each runs by itself."""

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]  # in the order of execution

    def __post_init__(self) -> None:
        require(self.inputs and self.outputs, "a graph needs an input and an output")
        require_node_count(len(self.operators))
        known = set(self.inputs)
        for operator in self.operators:
            for tensor in operator.inputs:
                require(
                    tensor in known, f"{operator.name!r} reads {tensor.name!r} before it exists"
                )
            known.update(operator.outputs)
        names = [tensor.name for tensor in self.tensors]
        require(len(set(names)) == len(names), "two tensors have one name")
        require(known.issuperset(self.outputs), "no layer gives one of the outputs")
        for tensor in self.inputs:
            require(tensor.shape and tensor.shape[0], f"input {tensor.name!r} has no batch axis")

    @property
    def tensors(self) -> list[Tensor]:
        return [*self.inputs, *(tensor for op in self.operators for tensor in op.outputs)]

    @cached_property
    def ports(self) -> list[Tensor]:
        """The inputs, then the outputs that are no input, each once."""
        return list(dict.fromkeys(self.inputs + self.outputs))

    @cached_property
    def readers(self) -> dict[Tensor, list[Operator]]:
        readers: dict[Tensor, list[Operator]] = {tensor: [] for tensor in self.tensors}
        for layer in self.operators:
            for tensor in layer.inputs:
                readers[tensor].append(layer)
        return readers

    def sole_reader(self, layer: Operator) -> Operator | None:
        """The layer that alone takes this one's output, which then need not be stored."""
        readers = self.readers[layer.output]
        return readers[0] if len(readers) == 1 and layer.output not in self.outputs else None

    def sole_activation(self, layer: Operator) -> Gate | Table | None:
        reader = self.sole_reader(layer)
        return reader if isinstance(reader, Gate | Table) else None

    @property
    def float_segments(self) -> list[FloatSegment]:
        return [operator for operator in self.operators if isinstance(operator, FloatSegment)]

    @property
    def has_free_sizes(self) -> bool:
        return any(None in tensor.shape for tensor in self.inputs)

    def sample_shapes(self, batches: Sequence[Array]) -> tuple[int, tuple[Shape, ...]]:
        """How many samples the inputs hold, and the shapes of one."""
        counts, shapes = set(), []
        for tensor, batch in zip(self.inputs, batches, strict=True):
            require(batch.ndim, f"{tensor.name!r} needs shape {tensor.shape}, not a scalar")
            size = tensor.shape[0] or 1
            counts.add(len(batch) / size)
            shapes.append((size, *batch.shape[1:]))
        count = counts.pop()
        if counts or count % 1 or not count:
            sizes = ", ".join(
                f"{t.name!r} has {len(b)}" for t, b in zip(self.inputs, batches, strict=True)
            )
            raise Error(f"the inputs must hold the same number of samples, at least one: {sizes}")
        return int(count), tuple(shapes)

    def split(self, batches: Sequence[Array]) -> Iterator[Sequence[Array]]:
        """Each sample of a batch."""
        count, _ = self.sample_shapes(batches)
        return zip(*(np.split(batch, count) for batch in batches), strict=True)

    def bind(self, input_shapes: Sequence[Shape]) -> dict[Tensor, Shape]:
        """Every tensor's shape, with every size-dependent bound proven. Integer graphs only."""
        shapes: dict[Tensor, Shape] = {}

        def record(tensor: Tensor, shape: Shape) -> None:
            if not tensor.admits(shape):  # a message would take longer than binding a layer
                raise Error(f"{tensor.name!r} needs shape {tensor.shape}, not {shape}")
            require_tensor_size(tensor.name, shape)
            shapes[tensor] = shape

        for tensor, shape in zip(self.inputs, input_shapes, strict=True):
            record(tensor, shape)
        for operator in self.operators:
            try:
                record(operator.output, operator.bind(*map(shapes.__getitem__, operator.inputs)))
            except Error as error:
                raise Error(f"layer {operator.name!r}: {error}") from None
        self._require_room(shapes)
        return shapes

    def _require_room(self, shapes: dict[Tensor, Shape]) -> None:
        """Small tensors are not enough: pads can be vast, and any number can be live at once."""
        padded = dict(shapes)
        for tensor, window in self._padding_windows:
            shape = shapes[tensor]
            extent = (*shape[:2], *window.extent(shape[2:]))
            padded[tensor] = tuple(map(max, padded[tensor], extent))
        values = {tensor: math.prod(shape) for tensor, shape in padded.items()}
        if sum(values.values()) <= MOST_LIVE_VALUES:
            return
        last_reader, live = self._last_readers(), sum(values[tensor] for tensor in self.inputs)
        for index, op in enumerate(self.operators):
            live += values[op.output]
            require(
                live <= MOST_LIVE_VALUES,
                f"layer {op.name!r}: with their pads, the tensors in use hold {live} values, "
                "past the limit of 2^32 in a sample",
            )
            live -= sum(values[t] for t in set(op.inputs) if last_reader[t] == index)

    @cached_property
    def _padding_windows(self) -> list[tuple[Tensor, Window]]:
        """Each with the map that it slides over. A window of one tap and no pads adds nothing."""
        plain = Window(), Window().planar()
        layers = (op for op in self.operators if isinstance(op, Linear | Pool))
        return [(op.input, op.window) for op in layers if op.window and op.window not in plain]

    def _last_readers(self) -> dict[Tensor, int]:
        """Each by its position. Outputs are read after the last layer."""
        readers = {t: index for index, op in enumerate(self.operators) for t in op.inputs}
        return readers | dict.fromkeys(self.outputs, len(self.operators))

    def segments(self) -> list["Graph | FloatSegment"]:
        """The float segments, and the integer graphs between them."""
        parts: list[Graph | FloatSegment] = []
        last_reader, end = self._last_readers(), 0
        for is_float, group in groupby(self.operators, lambda op: isinstance(op, FloatSegment)):
            operators = tuple(group)
            end += len(operators)
            if is_float:
                parts += [op for op in operators if isinstance(op, FloatSegment)]
                continue
            made = dict.fromkeys(op.output for op in operators)
            inputs = dict.fromkeys(t for op in operators for t in op.inputs if t not in made)
            outputs = tuple(tensor for tensor in made if last_reader.get(tensor, 0) >= end)
            if outputs:
                parts.append(Graph(tuple(inputs), outputs, operators))
        return parts
