"""The part of a model that stays in float."""

from dataclasses import dataclass

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph.operator import Operator


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatSegment(Operator):
    """An ONNX model on float32 tensors. The same-bits promise does not cover it."""

    onnx: Array  # its bytes
    operators: tuple[str, ...]

    def check(self) -> None:
        require(self.onnx.dtype == np.uint8 and self.onnx.ndim == 1, "its model must be bytes")
        floats = all(tensor.codes is None for tensor in self.inputs + self.outputs)
        require(floats, "it takes and gives floats")
        require(self.operators, "it names no operator")
