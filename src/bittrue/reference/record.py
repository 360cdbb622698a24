"""What one layer did to its inputs."""

from dataclasses import dataclass, field

import numpy as np

from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.graph import Activation, Add, Clamp, Linear, Multiply, Tensor
from bittrue.reference.arithmetic import Arithmetic


@dataclass
class LayerTrace:
    """Arrays have the ONNX model's layout, and a batch along axis 0."""

    output: Array
    inputs: tuple[Array, ...] = ()
    sums: Array | None = None  # the accumulator, with the bias and the residual
    unclamped: Array | None = None  # rounded, with the zero point, before the clamp
    stages: dict[str, Array] = field(default_factory=dict)  # of Winograd and softmax
    accumulations: int = 0  # the sums that a narrow accumulator applies to
    overflows: int = 0  # those that it made differ from the exact sum of the same terms

    @property
    def saturated_low(self) -> int:
        """How many values the clamp raised. A ReLU's zeros are among them."""
        return 0 if self.unclamped is None else int((self.unclamped < self.output).sum())

    @property
    def saturated_high(self) -> int:
        return 0 if self.unclamped is None else int((self.unclamped > self.output).sum())


def centred(tensor: Tensor, codes: Array) -> Array:
    return np.asarray(
        codes - tensor.along_channels(tensor.quantization.zero_point.astype(np.int64))
    )


def settle(output: Tensor, rounded: Array, clamp: Clamp | None, sums: Array | None) -> LayerTrace:
    """Add the zero point, then clamp."""
    unclamped = rounded + output.along_channels(output.quantization.zero_point)
    if clamp is None:
        codes = unclamped.clip(*code_range(output.dtype))
    else:
        codes = unclamped.clip(output.along_channels(clamp.low), output.along_channels(clamp.high))
    return LayerTrace(codes.astype(output.dtype), sums=sums, unclamped=unclamped)


def rescaled(
    layer: Activation | Add | Linear | Multiply, arithmetic: Arithmetic, sums: Array
) -> LayerTrace:
    spread = layer.output.along_channels
    rounded = arithmetic.scale(sums, spread(layer.rescale.multiplier), spread(layer.rescale.shift))
    return settle(layer.output, rounded, layer.clamp, sums)
