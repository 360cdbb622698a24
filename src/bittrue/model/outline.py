"""The little that running a model needs to know of its graph."""

from dataclasses import dataclass

from bittrue.graph import Graph
from bittrue.graph.tensor import FreeShape
from bittrue.model.ranking import ends_in_softmax


@dataclass(frozen=True)
class Outline:
    inputs: list[tuple[str, FreeShape]]
    outputs: list[tuple[str, FreeShape]]
    integer_only: bool
    ends_in_softmax: bool

    @property
    def class_count(self) -> int:
        """Of a classifier."""
        _, shape = self.outputs[0]
        return shape[1] or 0

    @classmethod
    def of(cls, graph: Graph) -> "Outline":
        inputs, outputs = ([(t.name, t.shape) for t in ts] for ts in (graph.inputs, graph.outputs))
        return cls(inputs, outputs, not graph.float_segments, ends_in_softmax(graph))
