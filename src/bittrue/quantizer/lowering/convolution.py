"""Convolutions, and the additions that join their sums."""

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.graph import Linear, Tensor
from bittrue.importer import nodes
from bittrue.quantizer import scales
from bittrue.quantizer.builder import Builder, is_plain_sum, limits_of
from bittrue.quantizer.crew import Job
from bittrue.quantizer.linear import Target, quantize_linear
from bittrue.quantizer.needs import Width
from bittrue.quantizer.options import DIRECT
from bittrue.quantizer.pairing import gains_from_pairs
from bittrue.quantizer.thinning import thin_order
from bittrue.quantizer.weights import DirectWeights, Weights, WinogradWeights


def convolution(b: Builder, node: nodes.Conv) -> None:
    add_layer(b, node, node, None)


def residual_layer(b: Builder, node: nodes.Node) -> nodes.Conv | None:
    """The convolution whose sums can take in the other side of an addition."""
    shapes = {b.source.shapes[name] for name in node.inputs}
    if not is_plain_sum(node) or len(node.inputs) != 2 or len(shapes) != 1:
        return None
    layers = [
        layer
        for name in node.inputs
        if isinstance(layer := b.producers.get(name), nodes.Conv)
        and limits_of(layer) == limits_of(None)
        and len(b.readers[name]) == 1
        and not any(name in names for names in (b.ports, b.size_givers, b.source.given))
        and b.needs[name].axis == b.needs[node.outputs[0]].axis
        and layer.weight_scale is None
        and not b.options.keeps(layer, "int16")
    ]
    # The other side is rounded to 8 bits first, so let that be the narrower.
    return max(
        layers, key=lambda layer: b.recipe.seen.range_of(layer.outputs[0]).width, default=None
    )


def add_layer(b: Builder, layer: nodes.Conv, last: nodes.Clamped, residual: Tensor | None) -> bool:
    """Add a convolution that ends with `last`, unless the residual cannot join it."""
    (source,), (name,), crew = b.operands(layer), last.outputs, b.recipe.crew
    algorithm = b.algorithms.get(layer, DIRECT) if source.dtype == "uint8" else DIRECT
    need = b.needs[name]
    output = None if need.width is Width.SUMS else b.tensor(name, b.calibrated(name))

    def start() -> Job[Linear | None]:
        pixels = b.pixel_codes(layer.inputs[0])
        offset = np.zeros(1) if pixels is None else pixels[1]
        codes = None if output is None else output.codes
        bits = 32 if codes is None else b.saturating_bits(name, codes)
        target = Target(codes, bits, make_output, limits_of(last), residual)
        return crew.start(
            lambda: quantize_linear(layer, source, offset, weights(), target, b.options)
        )

    def make_output(unit: Array) -> Tensor:
        return output or b.tensor(name, scales.sum_codes(unit, need.axis))

    def weights() -> Weights:
        codes, seen = source.quantization, b.recipe.seen
        if algorithm == DIRECT:
            windows = seen.windows.get(layer)
            order = thin_order(b.source, layer, codes, windows, b.options)
            may_pair = b.options.fits_pairs and order is None
            is_paired = may_pair and gains_from_pairs(b.source, layer, codes, windows)
            return DirectWeights(layer, codes, windows, b.options, is_paired, order)
        return WinogradWeights(layer.weights, codes, seen.tiles[layer, algorithm], b.options)

    job = b.once((layer, last, algorithm, source, residual, output), start)
    if output is not None and not job.done:
        # Later layers need only its output. If the residual cannot join, the next pass will see.
        b.pending.append(job)
        b.values[name] = output
        return True
    operator = crew.result(job)
    if operator is not None:
        b.operators[operator], b.values[name] = None, operator.output
    return operator is not None
