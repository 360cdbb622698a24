"""Where each tensor lies: channels innermost, inside a border if a convolution pads it."""

import math
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from bittrue.arith.winograd import Tile
from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.kernels.kernel import Address, Buffer, Map, known
from bittrue.cpu.plan.hosts import find_hosts
from bittrue.cpu.plan.memory import ARENA
from bittrue.cpu.plan.tape import larger, lifted
from bittrue.graph import Graph, Linear, Shape, Tensor, Window, Winograd
from bittrue.graph.taps import tile_window
from bittrue.graph.tensor import planar, without


class Border(NamedTuple):
    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0

    def __or__(self, other: "Border") -> "Border":
        return Border(*map(larger, self, other))


def window_border(layer: Linear, shape: Shape) -> Border:
    """How far a layer's windows, or its whole tiles, reach past its input."""
    tile = layer.tile if isinstance(layer, Winograd) else None
    return Border(*_reaches(layer.window.planar(), tile, planar(without(shape, layer.input.axis))))


def met_taps(layer: Linear) -> list[slice]:
    """Without the outer taps that meet nothing but padding, as on a map of one pixel."""
    window = layer.window.planar()
    if isinstance(layer, Winograd) or window.spacing or None in layer.input.shape:
        return [slice(0, count) for count in window.kernel]
    sizes = planar(without(cast(Shape, layer.input.shape), layer.input.axis))
    counts, kept = window.output_sizes(sizes), []
    for axis, (before, _) in enumerate(window.padding(sizes)):
        step, reach = window.dilations[axis], (counts[axis] - 1) * window.strides[axis]
        taps = [k for k in range(window.kernel[axis]) if -reach <= k * step - before < sizes[axis]]
        kept.append(slice(taps[0], taps[-1] + 1) if taps else slice(0, 1))
    return kept


def _border_in_use(layer: Linear, shape: Shape) -> Border:
    window, unused = layer.window.planar(), []
    for taps, count, step in zip(met_taps(layer), window.kernel, window.dilations, strict=True):
        unused += [taps.start * step, (count - taps.stop) * step]
    reaches = zip(window_border(layer, shape), unused, strict=True)
    return Border(*(max(reach - cut, 0) if cut else reach for reach, cut in reaches))


@lifted
@lru_cache(4096)
def _reaches(window: Window, tile: Tile | None, sizes: Shape) -> Shape:
    if tile is not None:
        window = tile_window(window, sizes, tile)
    counts, pads, spacing = (
        window.output_sizes(sizes),
        window.padding(sizes),
        window.spacing or (1, 1),
    )
    reaches = []
    for axis, size in enumerate(sizes):
        last = (counts[axis] - 1) * window.strides[axis] + window.spans[axis] - 1 - pads[axis][0]
        reaches += [
            max(ceil_divide(pads[axis][0], spacing[axis]), 0),
            max(last // spacing[axis] + 1 - size, 0),
        ]
    return tuple(reaches)


class Layout:
    def __init__(self, graph: Graph, shapes: dict[Tensor, Shape]) -> None:
        self.shapes = shapes
        self.borders: dict[Tensor, Border] = {}  # of the tensors that may have one at some size
        self.maps: dict[Tensor, Map] = {}
        for layer in graph.operators:
            if isinstance(layer, Linear) and _may_pad(layer):
                border = _border_in_use(layer, shapes[layer.input])
                self.borders[layer.input] = self.borders.get(layer.input, border) | border
        self.hosts = find_hosts(graph, self.borders)

    def has_border(self, tensor: Tensor) -> bool:
        return self.hosts.get(tensor, (tensor,))[0] in self.borders

    def sizes(self, tensor: Tensor) -> Shape:
        return planar(without(self.shapes[tensor], tensor.axis))

    def create(self, tensor: Tensor, buffer: Buffer | None = None) -> Map:
        """Give a tensor its map, in a buffer of its own unless it may take over one."""
        (height, width), border = self.sizes(tensor), self.borders.get(tensor, Border())
        pixel = tensor.channels * np.dtype(tensor.dtype).itemsize
        pitch = (border.left + width + border.right) * pixel
        buffer = buffer or Buffer(ARENA)
        buffer.size = larger(buffer.size, (border.top + height + border.bottom) * pitch)
        origin = Address(buffer, border.top * pitch + border.left * pixel)
        self.maps[tensor] = Map(tensor.dtype, tensor.channels, height, width, pitch, pixel, origin)
        return self.maps[tensor]


def _may_pad(layer: Linear) -> bool:
    window = layer.window
    return isinstance(layer, Winograd) or any((window.same, window.spacing, *map(any, window.pads)))


def row_major_strides(shape: Shape, itemsize: int) -> list[int]:
    return [math.prod(shape[axis + 1 :]) * itemsize for axis in range(len(shape))]


def map_strides(stored: Map, shape: Shape, axis: int) -> list[int]:
    """The bytes between neighbours along each of the tensor's own axes."""
    others = without(shape, axis)
    strides = [*row_major_strides(others[:-1], known(stored.pitch)), stored.pixel][: len(others)]
    strides.insert(axis, stored.itemsize)
    return strides


def storage_order(tensor: Tensor) -> tuple[int, int] | None:
    """None where a map without a border is row-major; else its channels and what follows them."""
    following = tensor.shape[tensor.axis + 1 :]
    if tensor.channels == 1 or all(size == 1 for size in following):
        return None
    return tensor.channels, math.prod(size or 0 for size in following)
