"""The steps of a softmax."""

import math

import numpy as np

from bittrue import graph
from bittrue.cpu.kernels import softmax
from bittrue.cpu.kernels.kernel import Address, Map
from bittrue.cpu.plan.context import Context
from bittrue.cpu.plan.copying import copy
from bittrue.cpu.plan.tiling import FREE_SIDE
from bittrue.graph.tensor import without

MOST_TERMS = 2**16  # their table must stay in the second-level cache
LOGIT_BITS = 51  # that a double keeps whole beside its excess


def plan_softmax(context: Context, layer: graph.Softmax) -> None:
    source, shape, channel_axis = (
        context.maps[layer.input],
        context.shapes[layer.input],
        layer.input.axis,
    )
    if layer.output.codes is None:
        target = Map.dense("int32", source.channels, source.sizes, context.temporary(layer.output))
    else:
        target = context.create(layer.output)
    along_channels = layer.axis == channel_axis
    following = without(shape, channel_axis)[layer.axis + (layer.axis < channel_axis) :]
    kernel = softmax.Softmax(
        source=source,
        target=target,
        zero_point=context.zero_point(layer.input),
        scaler=context.double_scaler(layer.rescale, layer.input.quantization.centred, LOGIT_BITS)
        or context.scaler(layer.rescale),
        circuit=layer.circuit,
        terms=_terms(context, layer),
        along_channels=along_channels,
        length=1 if along_channels else shape[layer.axis],
        spacing=1 if along_channels else math.prod(following),
    )
    context.add(layer, kernel, math.prod(shape) * 4)
    if layer.output.codes is None:
        copy(context, layer, layer.input, target, context.floats(layer.output))


def _terms(context: Context, layer: graph.Softmax) -> Address | None:
    """A table of every term, where it is no larger than the output."""
    circuit, count = layer.circuit, 2**layer.circuit.register_bits
    values = math.prod(size or FREE_SIDE for size in layer.input.shape[1:])
    if (
        circuit.form != "shifted"
        or count > min(values, MOST_TERMS)
        or context.isa.is_microcontroller
    ):
        return None
    return context.constants.add(
        circuit, lambda: circuit.registers(np.arange(count))["term"].astype(np.int32)
    )
