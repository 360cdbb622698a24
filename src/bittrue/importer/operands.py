"""One ONNX node, as the function that lowers it sees it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

import onnx_ir as ir
from numpy.typing import NDArray

from bittrue.importer.names import claim
from bittrue.importer.nodes import Reshape, Shape
from bittrue.importer.values import attribute, constant_of, input_at, is_needed, name_of, shape_of


class UnsupportedError(Exception):
    """The node is valid, but has no integer form. The message says what stands in the way."""


def supported(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


class Tensor(NamedTuple):
    name: str
    shape: Shape


class View(NamedTuple):
    """A tensor that the ONNX model lacks: one that it has, in another shape."""

    source: str
    shape: tuple[int, ...]  # as for Reshape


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

    def attribute(self, name: str, default: Any = None) -> Any:
        return attribute(self.node, name, default)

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

    def activation(self, index: int) -> Tensor:
        supported(not self.is_constant(index), f"its input {index} is a constant")
        return _tensor(input_at(self.node, index))

    @property
    def output(self) -> Tensor:
        supported(not any(map(is_needed, self.node.outputs[1:])), "its further outputs are used")
        return _tensor(self.node.outputs[0])

    def view(self, tensor: Tensor, shape: Shape) -> Tensor:
        """A new tensor that holds the values of an ONNX one."""
        name = claim(f"{tensor.name}/reshaped", self.taken)
        self.views[name] = View(tensor.name, reshape_target(shape))
        return Tensor(name, shape)

    def wiring(self, *inputs: Tensor, output: Tensor | None = None) -> Wiring:
        """The fields of the node that takes this one's name."""
        names = tuple(tensor.name for tensor in inputs)
        return Wiring(
            name=name_of(self.node), inputs=names, outputs=((output or self.output).name,)
        )

    def reshape(self, source: Tensor, result: Tensor) -> Reshape:
        """An added node, to lead into or out of a view."""
        name = claim(f"{self.node.name}/reshape", self.taken)
        shape = reshape_target(result.shape)
        return Reshape(name=name, inputs=(source.name,), outputs=(result.name,), shape=shape)


def reshape_target(shape: Shape) -> tuple[int, ...]:
    supported(shape.count(None) <= 1, "it reshapes to more than one free size")
    return tuple(-1 if size is None else size for size in shape)


def _tensor(value: ir.Value | None) -> Tensor:
    shape = shape_of(value)
    if value is None or shape is None:
        raise UnsupportedError("the model declares no shape for a tensor, and none can be inferred")
    supported(value.dtype == ir.DataType.FLOAT, f"{value.name} is not a float tensor")
    return Tensor(name_of(value), shape)
