"""What the planning of every operator shares."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph import Convolution, Graph, Quantize, Shape, Tensor
from bittrue.graph.tensor import planar, without

type Buffer = Any  # a torch.Tensor
Tile = dict[str, int]  # compile-time constants and Triton's options, which change no result

STORED_TYPES = {"uint8": "int8", "uint16": "int16", "int32": "int32"}
MOST_VALUES = 2**31 - 2**24  # in a batch's map: kernels count in 32 bits, to the end of a block
WORD_CHANNELS = 4  # the narrowest load that can be asynchronous


class Launch(NamedTuple):
    kernel: Any
    tasks: Callable[[Tile], int]
    arguments: tuple[Any, ...]
    constants: dict[str, Any]
    tiles: Sequence[Tile]  # of which the fastest is taken


Launcher = Callable[[Launch], None]


def excess(tensor: Tensor) -> int:
    """What is taken off a code to store it, since tensor cores take signed bytes."""
    return -int(np.iinfo(STORED_TYPES[tensor.dtype]).min) if tensor.dtype != "int32" else 0


def stored_zero(tensor: Tensor) -> Array:
    return np.asarray(tensor.quantization.zero_point - excess(tensor), np.int32)


def to_device(value: Any, device: str) -> Any:
    if isinstance(value, np.ndarray):
        return torch.from_numpy(np.array(value, order="C")).to(device)
    return tuple(to_device(part, device) for part in value) if type(value) is tuple else value


@dataclass
class Context:
    graph: Graph
    shapes: dict[Tensor, Shape]
    samples: int
    device: str
    constants: dict[Hashable, Any]  # shared by all shapes
    host_addresses: Buffer  # int64: of the inputs, then the outputs
    addresses: Buffer  # their copy on the device
    faults: Buffer  # on the host, for each operator
    launcher: Launcher = field(init=False)
    shaped: dict[Hashable, Any] = field(default_factory=dict)
    maps: dict[Tensor, Buffer] = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], Any], shaped: bool = False) -> Any:
        """Arrays go to the device in the first pass, since a captured one can copy nothing."""
        known = self.shaped if shaped else self.constants
        if key not in known:
            known[key] = to_device(make(), self.device)
        return known[key]

    def zero_points(self, tensor: Tensor) -> Buffer:
        return self.once((tensor, "zero points"), lambda: stored_zero(tensor))

    def sizes(self, tensor: Tensor) -> tuple[int, int]:
        """The height and width of one sample's map."""
        height, width = planar(without(self.shapes[tensor], tensor.axis))
        return height, width

    def size(self, value: int) -> Any:
        """A sample's size as a kernel's argument. A free one must not compile anew each time."""
        return value if self.graph.has_free_sizes else tl.constexpr(value)

    def pixels(self, tensor: Tensor) -> int:
        return self.samples * math.prod(self.sizes(tensor))

    def pitch(self, tensor: Tensor) -> int:
        """The channels that a pixel has room for. An image gets spare ones, to load as words."""
        is_padded = (
            tensor in self._images
            and tensor not in self.graph.outputs
            and all(
                isinstance(layer, Convolution)
                and layer.groups == 1
                and layer.residual is not tensor
                for layer in self.graph.readers[tensor]
            )
        )
        return tensor.channels + is_padded * (-tensor.channels % WORD_CHANNELS)

    @cached_property
    def _images(self) -> set[Tensor]:
        return {layer.output for layer in self.graph.operators if isinstance(layer, Quantize)}

    def empty(self, count: int, dtype: str) -> Buffer:
        require(count <= MOST_VALUES, f"a layer needs {count} values, too many for the GPU")
        return torch.empty(count, dtype=getattr(torch, dtype), device=self.device)

    def create(self, tensor: Tensor) -> Buffer:
        count = self.samples * math.prod(self.shapes[tensor])
        if tensor.codes is not None:
            count = count // tensor.channels * self.pitch(tensor)
        self.maps[tensor] = self.empty(count, STORED_TYPES.get(tensor.dtype, "float32"))
        return self.maps[tensor]

    def launch(self, kernel: Any, tasks: int, *arguments: Any, **constants: Any) -> None:
        self.launcher(Launch(kernel, lambda _: tasks, arguments, constants, [{}]))

    def over_blocks(
        self,
        kernel: Any,
        pixels: int,
        channels: int,
        values: int,
        *arguments: Any,
        **constants: Any,
    ) -> None:
        """Launch a task for each block of about so many values, by pixels and channels."""
        columns = min(triton.next_power_of_2(channels), max(channels & -channels, 32), 64)
        rows = max(values // columns, 1)
        tasks = triton.cdiv(pixels, rows) * triton.cdiv(channels, columns)
        self.launch(
            kernel, tasks, *arguments, CHANNELS=channels, ROWS=rows, COLUMNS=columns, **constants
        )
