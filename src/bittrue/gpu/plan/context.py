"""What the planning of every operator shares."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import torch
import triton

from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph import Graph, Shape, Tensor
from bittrue.graph.tensor import planar, without

Buffer: TypeAlias = Any  # a torch.Tensor
Launcher = Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], None]  # kernel, grid, arguments

STORED_TYPES = {"uint8": "int8", "uint16": "int16", "int32": "int32"}
MOST_PIXELS = 2**31 - 2**16  # in a batch: kernels number them in 32 bits, to the end of a block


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
    launcher: Launcher
    constants: dict[Hashable, Any]  # shared by all shapes
    addresses: Buffer  # int64: of the inputs, then the outputs
    faults: Buffer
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

    def pixels(self, tensor: Tensor) -> int:
        count = self.samples * math.prod(self.sizes(tensor))
        require(count <= MOST_PIXELS, f"{tensor.name!r} has {count} pixels; use a smaller batch")
        return count

    def empty(self, count: int, dtype: str) -> Buffer:
        return torch.empty(count, dtype=getattr(torch, dtype), device=self.device)

    def create(self, tensor: Tensor) -> Buffer:
        count = self.samples * math.prod(self.shapes[tensor])
        self.maps[tensor] = self.empty(count, STORED_TYPES.get(tensor.dtype, "float32"))
        return self.maps[tensor]

    def launch(self, kernel: Any, tasks: Any, *arguments: Any, **constants: Any) -> None:
        self.launcher(kernel, tasks if callable(tasks) else (tasks,), arguments, constants)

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
