"""One layer's statistics, in memory that does not grow with the samples."""

from collections import Counter
from dataclasses import replace

import numpy as np

from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.graph import Linear, Operator, Winograd
from bittrue.graph.operator import ACTIVATIONS
from bittrue.reference import LayerTrace
from bittrue.reference.record import centred
from bittrue.report.inspection.records import Layer, Saturation
from bittrue.report.inspection.widths import SHRUNK, Register, Span

BINS = 256


class Meter:
    def __init__(self, layer: Operator) -> None:
        self._layer = layer
        self._seen: dict[str, Span] = {}
        self._histogram = np.zeros(BINS, np.int64)
        self._clamped: Counter[str] = Counter()
        self._values = 0  # that went through the clamp
        taps = layer.tile.taps if isinstance(layer, Winograd) else 0
        self._tap_peaks, self._at_limit = np.zeros((2, taps), np.int64)
        self._tap_values = 0

    def add(self, trace: LayerTrace) -> None:
        layer, stages = self._layer, dict(trace.stages)
        if trace.sums is not None:
            stages["sums"] = trace.sums
        if isinstance(layer, Winograd):
            stages["products"] = _products(layer, stages["sums"], trace.inputs)
            self._add_taps(stages["transformed"][0], stages["shrunk"][0])
        for name, values in stages.items():
            self._seen[name] = Span.of(values).join(self._seen.get(name))
        if layer.output.dtype in ACTIVATIONS:
            top_byte = trace.output.ravel() >> 8 * (trace.output.itemsize - 1)
            self._histogram += np.bincount(top_byte, minlength=BINS)
        if trace.unclamped is not None:
            self._add_clamped(trace.unclamped, trace.output)

    def annotate(self, layer: Layer) -> Layer:
        """The layer's description, with what was seen."""
        registers, taps = dict(layer.registers), layer.taps
        for name, span in self._seen.items():
            registers[name] = replace(registers.get(name, Register()), seen=span)
        if taps and self._tap_values:
            at_limit = self._at_limit / self._tap_values
            taps = replace(taps, seen=self._tap_peaks.tolist(), at_limit=at_limit.tolist())
        shares = {kind: count / self._values for kind, count in self._clamped.items()}
        return replace(
            layer,
            registers=registers,
            taps=taps,
            saturation=Saturation(**shares) if shares else None,
            histogram=self._histogram.tolist() if self._histogram.any() else None,
        )

    def _add_taps(self, transformed: Array, shrunk: Array) -> None:
        self._tap_peaks = np.maximum(self._tap_peaks, np.abs(transformed).max((1, 2, 3)))
        self._at_limit += ((shrunk == SHRUNK.low) | (shrunk == SHRUNK.high)).sum((1, 2, 3))
        self._tap_values += shrunk[0].size

    def _add_clamped(self, unclamped: Array, codes: Array) -> None:
        tensor = self._layer.output
        least, greatest = code_range(tensor.dtype)
        raised, lowered = unclamped < codes, unclamped > codes
        # A ReLU is a clamp's lower bound, so a layer without a clamp has none.
        zeros = raised & (centred(tensor, codes) == 0) & hasattr(self._layer, "clamp")
        low, high = raised & ~zeros & (codes == least), lowered & (codes == greatest)
        clipped = (raised | lowered) & ~(zeros | low | high)
        kinds = {"low": low, "high": high, "relu_zeros": zeros, "clipped": clipped}
        self._clamped.update({kind: int(np.count_nonzero(mask)) for kind, mask in kinds.items()})
        self._values += codes.size


def _products(layer: Linear, sums: Array, inputs: tuple[Array, ...]) -> Array:
    """The sums without the bias and the residual."""
    spread = layer.output.along_channels
    products: Array = sums - spread(layer.bias)
    if layer.residual is not None and layer.residual_gain is not None:
        products -= centred(layer.residual, inputs[1]) * spread(layer.residual_gain)
    return products
