"""From class scores to the likeliest classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bittrue.arith import SoftmaxCircuit
from bittrue.arith.exponent import TERM_BITS
from bittrue.arith.lanes import Array
from bittrue.graph import (
    Dequantize,
    FloatSegment,
    Graph,
    Operator,
    Quantize,
    Reshape,
    Softmax,
    Tensor,
)
from bittrue.quantizer.scales import rescale_for, sum_codes


class Prediction(NamedTuple):
    index: int  # type: ignore[assignment]  # hides tuple.index
    label: str
    probability: float


def ends_in_softmax(graph: Graph) -> bool:
    producers = {tensor: layer for layer in graph.operators for tensor in layer.outputs}
    layer = producers.get(graph.outputs[0])
    while isinstance(layer, Dequantize | Reshape):
        layer = producers.get(layer.input)
    if isinstance(layer, FloatSegment):
        return layer.operators[-1].startswith("Softmax ")
    return isinstance(layer, Softmax)


def softmax_graph(classes: int, circuit: SoftmaxCircuit) -> Graph:
    """`arith.softmax` as a graph, on logits from which their greatest was taken."""
    shape = (1, classes)
    logits, probabilities = Tensor("logits", shape), Tensor("probabilities", shape)
    steps = Tensor("steps", shape, sum_codes(np.full(classes, circuit.step), 1))
    fixed = Tensor("fixed point", shape, sum_codes(np.full(classes, 2.0**-TERM_BITS), 1))
    result, unit = (
        fixed if circuit.form == "shifted" else probabilities,
        rescale_for(np.ones(classes)),
    )
    layers: list[Operator] = [
        Quantize(
            name="quantize",
            inputs=(logits,),
            outputs=(steps,),
            offset=np.zeros(classes, np.float32),
        ),
        Softmax(
            name="softmax",
            inputs=(steps,),
            outputs=(result,),
            axis=1,
            rescale=unit,
            circuit=circuit,
        ),
    ]
    if result is fixed:
        layers.append(Dequantize(name="dequantize", inputs=(fixed,), outputs=(probabilities,)))
    return Graph((logits,), (probabilities,), tuple(layers))


def top_classes(
    scores: Array, probabilities: Array, top: int, names: Sequence[str] | None
) -> list[Prediction]:
    """Ordered by score, which still tells apart classes whose probability rounds to zero."""
    best = np.argsort(-scores, kind="stable")[:top].tolist()
    return [Prediction(n, names[n] if names else str(n), float(probabilities[n])) for n in best]
