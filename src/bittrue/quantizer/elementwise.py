"""The constants of a weighted sum."""

from collections.abc import Sequence

import numpy as np

from bittrue.arith import split_multiplier
from bittrue.arith.lanes import Array
from bittrue.arith.pieces import ARGUMENT_BITS
from bittrue.errors import require
from bittrue.graph import Add, Tensor
from bittrue.quantizer.scales import LARGEST_MULTIPLIER, clamp_for

NARROW_BITS = 21  # two 8-bit terms with multipliers this wide sum in 32 bits


def weighted_sum(
    name: str,
    inputs: Sequence[Tensor],
    output: Tensor,
    factors: Sequence[Array | float],
    offset: Array | float = 0.0,
    limits: tuple[float, float] = (-np.inf, np.inf),
    accumulator_bits: int = 64,
) -> Add:
    scale = output.quantization.scale.astype(np.float64)
    ratios = np.array(
        [f * (t.quantization.scale / scale) for f, t in zip(factors, inputs, strict=True)]
    )
    ratios = ratios.clip(-LARGEST_MULTIPLIER, LARGEST_MULTIPLIER)
    _, shift = split_multiplier(np.abs(ratios).max(0))
    # For 8-bit inputs, these shifts keep the sum in 32 bits and let kernels round it in float.
    narrow, bits = (
        all(t.dtype == "uint8" for t in inputs),
        min(8 * np.dtype(output.dtype).itemsize, ARGUMENT_BITS),
    )
    shift = (shift - (24 - NARROW_BITS)).clip(1, 24 - bits) if narrow else shift.clip(1, 43)
    while True:
        layer = Add(
            name=name,
            inputs=tuple(inputs),
            outputs=(output,),
            multipliers=np.rint(np.ldexp(ratios, shift)).astype(np.int32),
            bias=np.rint(np.ldexp(offset / scale, shift)).clip(-(2**60), 2**60).astype(np.int64),
            shift=shift.astype(np.int32),
            clamp=clamp_for(output.quantization, *limits),
        )
        too_wide = layer.sums.magnitude + np.abs(layer.bias) > 2 ** (accumulator_bits - 1) - 1
        if not too_wide.any():
            return layer
        shift = shift - too_wide
        require(shift.all(), f"layer {name!r} cannot fit {accumulator_bits} bits; allow more")
