"""Running an integer graph layer by layer."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bittrue import graph
from bittrue.arith.lanes import Array
from bittrue.graph import Graph, Operator
from bittrue.reference import linear, movement, operators
from bittrue.reference.arithmetic import STORED, Arithmetic
from bittrue.reference.record import LayerTrace

# Each takes the layer, an `Arithmetic`, and the layer's inputs.
EVALUATORS: dict[type[Operator], Callable[..., LayerTrace]] = {
    graph.Add: operators.add,
    graph.AveragePool: operators.average_pool,
    graph.Concat: movement.concat,
    graph.Constant: movement.constant,
    graph.Convolution: linear.convolution,
    graph.DepthToSpace: movement.depth_to_space,
    graph.Dequantize: operators.dequantize,
    graph.Gate: operators.gate,
    graph.Interpolate: movement.interpolate,
    graph.MaxPool: operators.max_pool,
    graph.Multiply: operators.multiply,
    graph.Quantize: operators.quantize,
    graph.Reshape: movement.reshape,
    graph.Select: movement.select,
    graph.Softmax: operators.softmax,
    graph.Table: operators.table,
    graph.Transpose: movement.transpose,
    graph.Winograd: linear.winograd_convolution,
}


class ReferenceExecutor:
    def __init__(self, integer_graph: Graph, arithmetic: Arithmetic = STORED) -> None:
        self.graph, self.arithmetic = integer_graph, arithmetic

    def run(self, batches: Sequence[Array]) -> list[Array]:
        results = [self._run_sample(sample) for sample in self.graph.split(batches)]
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def layers(self, sample: Sequence[Array]) -> Iterator[tuple[Operator, LayerTrace]]:
        """Run one sample, and show each layer's work."""
        self.graph.bind([array.shape for array in sample])
        values = dict(zip(self.graph.inputs, sample, strict=True))
        last_reader = {tensor: layer for layer in self.graph.operators for tensor in layer.inputs}
        for layer in self.graph.operators:
            inputs = tuple(values[tensor] for tensor in layer.inputs)
            record = EVALUATORS[type(layer)](layer, self.arithmetic, *inputs)
            record.inputs = inputs
            values = {t: value for t, value in values.items() if last_reader.get(t) is not layer}
            values[layer.output] = record.output
            yield layer, record

    def _run_sample(self, sample: Sequence[Array]) -> list[Array]:
        outputs = self.graph.outputs
        values = dict(zip(self.graph.inputs, sample, strict=True))
        values |= {op.output: r.output for op, r in self.layers(sample) if op.output in outputs}
        return [values[tensor] for tensor in outputs]
