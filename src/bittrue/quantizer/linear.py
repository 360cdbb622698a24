"""A convolution's unit, bias and rescale, coarsened until its sums are proven to fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.lanes import Array
from bittrue.arith.rounding import MULTIPLIER_BITS
from bittrue.errors import Error
from bittrue.graph import Linear, Quantization, Tensor
from bittrue.importer.nodes import Conv
from bittrue.quantizer.options import Options
from bittrue.quantizer.scales import SMALLEST_SCALE, clamp_for, rescale_for
from bittrue.quantizer.weights import Weights

ATTEMPTS = 40
WIDE_SUM_BITS = 39  # times a 24-bit multiplier, this fits the rescale's product


@dataclass(frozen=True)
class Target:
    """Where a layer's sums go. Without `codes`, they are the output's own."""

    codes: Quantization | None
    bits: int  # at which those saturate
    make: Callable[[Array], Tensor]  # the output, given the sums' unit
    limits: tuple[float, float]
    residual: Tensor | None = None


def quantize_linear(
    node: Conv, source: Tensor, offset: Array, weights: Weights, target: Target, options: Options
) -> Linear | None:
    """None if the residual's step is finer than the sums', so that it cannot join them.

    `offset` is what each input channel's zero point falls short by.
    """
    real_bias = node.bias.astype(np.float64)
    if offset.any():
        taps = node.weights.reshape(*node.weights.shape[:2], -1).sum(2, dtype=np.float64)
        shifts = (offset * source.quantization.scale).reshape(node.groups, -1, 1)
        real_bias -= (taps.reshape(node.groups, -1, taps.shape[1]) @ shifts).ravel()
    narrow = source.dtype == "uint8"
    limit, per_channel = (
        options.largest_sum(32 if narrow else WIDE_SUM_BITS),
        options.scales == "auto",
    )
    unit = np.maximum(weights.finest_unit, np.abs(real_bias) * 1.5 / min(limit, 2**31)).clip(
        SMALLEST_SCALE
    )
    if target.codes is not None and not weights.is_given:
        worst = weights.worst_sum + np.abs(real_bias)
        if target.residual is not None:
            worst += (
                target.residual.quantization.centred.magnitude * target.residual.quantization.scale
            )
        unit = np.maximum(unit, _float_form_unit(target.codes, target.bits * narrow, worst))
    for _ in range(ATTEMPTS):
        unit, gain = unit if per_channel else np.full_like(unit, unit.max()), None
        if target.residual is not None:
            step = target.residual.quantization.scale.astype(np.float64)
            gain = np.floor(step / unit).clip(0, 2**22).astype(np.int32)
            if not gain.all():
                return None
            unit = step / gain
        fields, sums = weights.round(unit)
        bias = np.rint(real_bias / unit).astype(np.int32)
        sums += Interval(np.minimum(bias, 0), np.maximum(bias, 0))  # added first or last
        if target.residual is not None and gain is not None:
            sums += target.residual.quantization.centred * gain
        excess = sums.magnitude / limit
        if excess.max() <= 1:
            break
        unit = np.where(excess > 0.97, unit * excess * 1.05, unit)
    else:
        raise Error(f"layer {node.name!r}: no scale makes its sums fit their accumulator")

    output = target.make(unit if narrow else unit * 256)
    ratio = unit / output.quantization.scale
    if target.codes is None:
        ratio = np.full_like(unit, 1 if narrow else 1 / 256)
    return weights.operator(
        name=node.name,
        inputs=(source,) if target.residual is None else (source, target.residual),
        outputs=(output,),
        window=node.window,
        bias=bias,
        residual_gain=gain,
        rescale=rescale_for(ratio),
        clamp=clamp_for(output.quantization, *target.limits),
        **fields,
    )


def _float_form_unit(output: Quantization, bits: int, worst_sum: Array) -> Array:
    """The least unit with which kernels can rescale in float: each sum is one, or saturates."""
    saturating = output.scale * 2.0 ** (bits - MULTIPLIER_BITS) * 1.001
    return np.asarray(np.minimum(saturating, worst_sum * 1.25 / 2**MULTIPLIER_BITS))
