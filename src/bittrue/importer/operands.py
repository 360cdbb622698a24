"""One ONNX node, as the function that lowers it sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict, cast

import onnx_ir as ir
from numpy.typing import NDArray

from bittrue.errors import require
from bittrue.graph.window import Window
from bittrue.importer.names import claim
from bittrue.importer.nodes import Constant, Floats, GivenCodes, Node, Reshape, Shape
from bittrue.importer.values import (
    attribute,
    constant_of,
    input_at,
    is_auxiliary,
    is_needed,
    name_of,
    shape_of,
)
from bittrue.importer.windows import window_of


class UnsupportedError(Exception):
    """The node is valid, but has no integer form. The message says what stands in the way."""


def supported(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


class Tensor(NamedTuple):
    name: str
    shape: Shape


class View(NamedTuple):
    """A tensor that the ONNX model lacks, and how to compute it from other tensors."""

    sources: tuple[str, ...]
    compute: Callable[..., NDArray[Any]]
    shape: Shape


class Channels(NamedTuple):
    """One value, or one for each position along an axis."""

    values: NDArray[Any]
    axis: int | None


class Wiring(TypedDict):
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass
class Operands:
    """Asking for an operand in a form that it does not have raises `UnsupportedError`."""

    node: ir.Node
    opset: int
    taken: set[str]  # the model's node and tensor names
    views: dict[str, View] = field(default_factory=dict)
    given: dict[str, GivenCodes] = field(default_factory=dict)
    preceding: list[Node] = field(default_factory=list)  # nodes that compute views of inputs
    following: list[Node] = field(default_factory=list)  # and outputs from views

    def attribute(self, name: str, default: Any = None) -> Any:
        return attribute(self.node, name, default)

    @property
    def indices(self) -> range:
        return range(len(self.node.inputs))

    def has(self, index: int) -> bool:
        return input_at(self.node, index) is not None

    def is_constant(self, index: int) -> bool:
        return constant_of(input_at(self.node, index)) is not None

    def constant(self, index: int) -> NDArray[Any]:
        """Read-only, since other nodes may share it."""
        array = constant_of(input_at(self.node, index))
        if array is None:
            raise UnsupportedError(f"its input {index} is not a constant")
        array = array.view()
        array.flags.writeable = False
        return array

    def integers(self, index: int, name: str) -> list[int]:
        """A list that is an input in newer opsets and an attribute in older ones, or empty."""
        return list(
            self.constant(index).ravel().tolist() if self.has(index) else self.attribute(name, ())
        )

    def axis(self, axis: int, x: Tensor) -> int:
        require(-len(x.shape) <= axis < len(x.shape), f"its input {x.shape} has no axis {axis}")
        return axis % len(x.shape)

    def activation(self, index: int) -> Tensor:
        supported(not self.is_constant(index), f"its input {index} is a constant")
        return tensor_of(input_at(self.node, index))

    def feature_map(self) -> Tensor:
        return require_map(self.activation(0))

    @property
    def output(self) -> Tensor:
        supported(not any(map(is_needed, self.node.outputs[1:])), "its further outputs are used")
        return tensor_of(self.node.outputs[0])

    def by_channel(self, constant: NDArray[Any], x: Tensor | None = None) -> Channels | None:
        """None if the constant, broadcast to the output, varies along two axes or enlarges `x`."""
        shape = x.shape if x else shape_of(self.node.outputs[0]) or ()
        sizes = enumerate(constant.shape, len(shape) - constant.ndim)
        axes = [axis for axis, size in sizes if size != 1]
        if len(axes) > 1 or any(axis < 0 or shape[axis] != constant.size for axis in axes):
            return None
        return Channels(constant.ravel(), axes[0] if axes else None)

    def declared_window(self) -> Window:
        window = window_of(self.node)
        if window is None:
            raise UnsupportedError("its window is not 1-D or 2-D")
        return window

    def window(self, x: Tensor) -> Window:
        window = self.declared_window()
        supported(
            window.same is None or set(window.dilations) == {1},
            "it has SAME padding, strides and dilations on a map of free size",
        )
        if None not in x.shape[2:]:
            window.output_sizes(cast(tuple[int, ...], x.shape[2:]))  # refuses a map too small
        return window

    def wiring(self, *inputs: Tensor, output: Tensor | None = None) -> Wiring:
        """The fields of the node that takes this one's name."""
        names = tuple(tensor.name for tensor in inputs)
        return Wiring(
            name=name_of(self.node), inputs=names, outputs=((output or self.output).name,)
        )

    def added(self, *inputs: Tensor, output: Tensor) -> Wiring:
        """The fields of a further node."""
        wiring = self.wiring(*inputs, output=output)
        wiring["name"] = claim(f"{self.node.name}/part", self.taken)
        return wiring

    def view(self, source: Tensor, shape: Shape, compute: Callable[..., NDArray[Any]]) -> Tensor:
        """A new tensor, which is computed from the source's values."""
        name = claim(f"{source.name}/view", self.taken)
        self.views[name] = View((source.name,), compute, shape)
        return Tensor(name, shape)

    def embed(self, values: Floats) -> Tensor:
        """A constant as a tensor of the output's rank."""
        values = values.reshape((1,) * (len(self.output.shape) - values.ndim) + values.shape)
        tensor = Tensor(claim(f"{self.node.name}/constant", self.taken), values.shape)
        self.views[tensor.name] = View((), lambda: values, tensor.shape)
        self.preceding.append(Constant(**self.added(output=tensor), values=values))
        return tensor

    def reshaped(self, x: Tensor, shape: Shape) -> Tensor:
        """An input in another shape."""
        result = self._reshaped_view(x, shape)
        self.preceding.append(Reshape(**self.added(x, output=result), shape=reshape_target(shape)))
        return result

    def output_as(self, shape: Shape) -> Tensor:
        """Where to put a result of this shape, so that it becomes the output."""
        if shape == self.output.shape:
            return self.output
        result, target = self._reshaped_view(self.output, shape), reshape_target(self.output.shape)
        self.following.append(Reshape(**self.added(result, output=self.output), shape=target))
        return result

    def _reshaped_view(self, x: Tensor, shape: Shape) -> Tensor:
        def compute(values: NDArray[Any]) -> NDArray[Any]:
            if shape.count(None) <= 1:
                return values.reshape(reshape_target(shape))
            free = (n for n, size in zip(values.shape, x.shape, strict=True) if size is None)
            return values.reshape([size or next(free) for size in shape])

        return self.view(x, shape, compute)


def reshape_target(shape: Shape) -> tuple[int, ...]:
    return tuple(-1 if size is None else size for size in shape)


def fixed(sizes: Shape, otherwise: str) -> tuple[int, ...]:
    supported(None not in sizes, otherwise)
    return cast(tuple[int, ...], sizes)


def require_map(x: Tensor) -> Tensor:
    supported(len(x.shape) in (3, 4), "its input is not a 1-D or 2-D map")
    supported(x.shape[0] == 1, "its input holds several maps for each sample")
    return x


def tensor_of(value: ir.Value | None) -> Tensor:
    shape = shape_of(value)
    if value is None or shape is None:
        raise UnsupportedError("the model declares no shape for a tensor, and none can be inferred")
    supported(value.dtype == ir.DataType.FLOAT, f"{value.name} is not a float tensor")
    supported(shape and 0 not in shape, f"{value.name} has no axes or no values")
    supported(not is_auxiliary(value), f"{value.name} is computed from free sizes")
    return Tensor(name_of(value), shape)
