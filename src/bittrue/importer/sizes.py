"""Following free sizes through a graph: in tensors' shapes, and in the lists computed from them."""

import math
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from bittrue.importer.free_size import FreeSize, Size, calculate
from bittrue.importer.values import (
    activations,
    attribute,
    constant_of,
    dimensions_of,
    input_at,
    operator_of,
    shape_of,
    symbols_of,
)
from bittrue.importer.windows import POOLS, window_of

# In a list, a free size is a number from here on: it fits int32, and no exporter writes it.
FIRST_CODE = int(np.iinfo(np.int32).min) + 12345
INTEGERS = {ir.DataType.INT32, ir.DataType.INT64}
LONGEST_LIST = 64
RATIOS = "bittrue.ratios"  # in a Resize's `meta`: by axis, the whole factor of a free size


def resized_axes(node: ir.Node, rank: int) -> list[int]:
    return [axis % rank for axis in attribute(node, "axes") or range(rank)]


class Sizes:
    """Each free size in a shape gets a symbol that says which size it is."""

    def __init__(self) -> None:
        self.lists: dict[ir.Value, NDArray[Any]] = {}  # those in which some sizes are free
        self._coded: list[Size] = [None]
        self._symbols: dict[str, FreeSize] = {}
        self._roots = count()

    def of(self, value: ir.Value | None) -> list[Size]:
        return [n if isinstance(n, int) else self._symbols.get(n) for n in dimensions_of(value)]

    def assign(self, value: ir.Value, sizes: Iterable[Size]) -> None:
        known = [FreeSize(next(self._roots)) if size is None else size for size in sizes]
        self._symbols |= {str(size): size for size in known if isinstance(size, FreeSize)}
        value.shape = ir.Shape([size if isinstance(size, int) else str(size) for size in known])

    def encode(self, sizes: Iterable[Size]) -> NDArray[np.int64]:
        codes = []
        for size in sizes:
            if not isinstance(size, int):
                self._coded.append(size)
            codes.append(size if isinstance(size, int) else FIRST_CODE + len(self._coded) - 1)
        return np.array(codes, np.int64)

    def decode(self, codes: NDArray[Any]) -> list[Size]:
        free = range(FIRST_CODE, FIRST_CODE + len(self._coded))
        return [self._coded[n - FIRST_CODE] if n in free else n for n in codes.ravel().tolist()]

    def has_free_size(self, codes: NDArray[Any]) -> bool:
        return not all(isinstance(size, int) for size in self.decode(codes))

    def list_in(self, value: ir.Value | None) -> NDArray[Any] | None:
        """What is known of a short integer list of known length: possibly nothing else."""
        if value is None or value.dtype is None or value.dtype not in INTEGERS:
            return None
        if value in self.lists or value.const_value is not None:
            return self.lists.get(value, constant_of(value))
        shape = value.shape
        if shape is None or len(shape) > 1 or shape.is_dynamic():
            return None
        short = math.prod(shape.numpy()) <= LONGEST_LIST
        return np.full(shape.numpy(), FIRST_CODE, value.dtype.numpy()) if short else None

    def arithmetic(self, node: ir.Node) -> NDArray[Any] | None:
        """The result of Add, Sub, Mul or Div on two lists."""
        a, b = map(self.list_in, node.inputs)
        if a is None or b is None:
            return None
        a, b = np.broadcast_arrays(a, b)
        pairs = zip(self.decode(a), self.decode(b), strict=True)
        results = self.encode(calculate(node.op_type, *pair) for pair in pairs)
        return results.reshape(a.shape).astype(a.dtype)

    def follow(self, node: ir.Node) -> None:
        """Complete what ONNX has inferred of the node's outputs."""
        operator, source = operator_of(node), input_at(node, 0)
        inherited = {symbol for value in activations(node) for symbol in symbols_of(value)}
        for value in node.outputs:
            if (shape := shape_of(value)) is not None:
                named = zip(shape, dimensions_of(value), self.of(value), strict=True)
                self.assign(value, (size if name in inherited else n for n, name, size in named))
        if source is None or source.shape is None:
            return
        sizes = None
        if operator == "Reshape":
            sizes = self._reshaped(node)
        elif operator in ("Resize", "Upsample"):
            sizes = self._resized(node)
        elif operator == "Expand":
            sizes = self._expanded(node)
        elif operator in ("Conv", *POOLS):
            sizes = self._windowed(node)
        if sizes is not None:
            inferred = shape_of(node.outputs[0]) or ()
            if len(inferred) == len(sizes):
                pairs = zip(sizes, inferred, strict=True)
                sizes = [size if isinstance(size, int) or n is None else n for size, n in pairs]
            self.assign(node.outputs[0], sizes)

    def _expanded(self, node: ir.Node) -> list[Size] | None:
        target, before = self.list_in(input_at(node, 1)), self.of(node.inputs[0])
        if target is None or target.size != len(before):
            return None
        pairs = zip(before, self.decode(target), strict=True)
        return [new if old == 1 else old if new in (1, old) else None for old, new in pairs]

    def _windowed(self, node: ir.Node) -> list[Size] | None:
        window, sizes = window_of(node), self.of(node.outputs[0])
        if window is None or window.ceil_mode or len(sizes) != window.rank + 2:
            return None
        for axis, size in enumerate(self.of(node.inputs[0])[2:]):
            reach = 1 if window.same else window.spans[axis] - sum(window.pads[axis])
            steps = calculate("Div", calculate("Sub", size, reach), window.strides[axis])
            if isinstance(size, FreeSize):
                sizes[axis + 2] = calculate("Add", steps, 1)
        return sizes

    def _resized(self, node: ir.Node) -> list[Size] | None:
        before = self.of(node.inputs[0])
        after, axes = list(before), resized_axes(node, len(before))
        target = self.list_in(input_at(node, 3))
        if target is not None and target.size == len(axes):
            if attribute(node, "keep_aspect_ratio_policy", "stretch") != "stretch":
                return None
            for axis, size in zip(axes, self.decode(target), strict=True):
                after[axis] = size
            node.meta[RATIOS] = dict(_ratios(before, after))
            return after
        scales = constant_of(input_at(node, min(len(node.inputs), 3) - 1))
        crops = attribute(node, "coordinate_transformation_mode") == "tf_crop_and_resize"
        if scales is None or scales.size != len(axes) or crops:
            return None
        for axis, scale in zip(axes, scales, strict=True):
            if isinstance(size := before[axis], int):
                after[axis] = int(np.float32(size) * scale)  # as ONNX Runtime, unlike inference
            else:
                after[axis] = calculate("Mul", size, int(scale)) if scale % 1 == 0 else None
        return after

    def _reshaped(self, node: ir.Node) -> list[Size] | None:
        target, before = self.list_in(input_at(node, 1)), self.of(node.inputs[0])
        if target is None or (attribute(node, "allowzero") and 0 in target):
            return None
        after = [
            None if size == -1 else before[axis] if size == 0 and axis < len(before) else size
            for axis, size in enumerate(self.decode(target))
        ]
        if after.count(None) == 1:
            after[after.index(None)] = _quotient(before, after)
        return after


def _ratios(before: Sequence[Size], after: Sequence[Size]) -> Iterable[tuple[int, int]]:
    for axis, (old, new) in enumerate(zip(before, after, strict=True)):
        if isinstance(old, FreeSize) and isinstance(new, FreeSize) and (ratio := new.ratio_to(old)):
            yield axis, ratio


def _quotient(whole: Sequence[Size], part: Sequence[Size]) -> Size:
    """The size that the part's known ones leave of the whole."""
    free = [size for size in whole if not isinstance(size, int)]
    for size in part:
        if isinstance(size, FreeSize):
            if size not in free:
                return None
            free.remove(size)
    have, used = (math.prod(n for n in sizes if isinstance(n, int)) for sizes in (whole, part))
    if len(free) > 1 or used <= 0 or have % used:
        return None
    return calculate("Mul", free[0], have // used) if free else have // used
