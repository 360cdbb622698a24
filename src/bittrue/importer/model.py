"""An ONNX model, as a float graph and as something to run."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import onnx
import onnx_ir as ir
from numpy.typing import NDArray

from bittrue.files import PathLike
from bittrue.importer.batch import one_sample, require_independent_samples
from bittrue.importer.broadcasts import skip_expansions
from bittrue.importer.decisions import find_decisions
from bittrue.importer.fuse import fuse
from bittrue.importer.lower import lower
from bittrue.importer.names import name_nodes
from bittrue.importer.no_ops import remove_no_ops
from bittrue.importer.nodes import FloatGraph, Shape
from bittrue.importer.opset import settle_opset
from bittrue.importer.ports import declared_shape, input_ports, output_port
from bittrue.importer.precision import convert_to_float32, require_finite_weights
from bittrue.importer.qdq import merge_repeated_pairs
from bittrue.importer.session import Arrays
from bittrue.importer.shuffles import gather_shuffles
from bittrue.importer.source import read_model
from bittrue.importer.submodel import evaluator
from bittrue.importer.values import name_of, shape_of, with_ancestors


class FloatModel:
    """Nodes whose names match a pattern in `keep_float` become `Foreign` segments.

    Without `threads`, ONNX Runtime takes every core, whatever the process's affinity and quota.
    """

    def __init__(
        self,
        source: PathLike | onnx.ModelProto,
        keep_float: Sequence[str] = (),
        threads: int | None = None,
    ) -> None:
        self._threads = threads
        model = read_model(source)
        settle_opset(model)
        name_nodes(model.graph)
        self.node_names = tuple(map(name_of, model.graph))
        convert_to_float32(model)
        inputs = input_ports(model.graph)
        declared = {value.name: declared_shape(value) for value in model.graph.outputs}

        self._model, self._batch, self._original = one_sample(model, inputs, threads)
        model = self._model
        weakref.finalize(self, _drop_weights, model, self._original)
        remove_no_ops(model)
        require_finite_weights(model.graph)
        merge_repeated_pairs(model)
        decisions = find_decisions(model.graph)
        kept = decisions | {
            node
            for node in model.graph
            if any(fnmatchcase(name_of(node), pattern) for pattern in keep_float)
        }
        gather_shuffles(model, kept)
        skip_expansions(model, kept)

        self._values = ir.convenience.create_value_mapping(model.graph, include_subgraphs=False)
        batch = inputs[0].shape[0] if self._original is not None else 1
        outputs = tuple(
            output_port(self._values[name or ""], shape, batch) for name, shape in declared.items()
        )
        nodes, self._views, given = lower(model, kept)
        written = [name for node in nodes for name in node.outputs]
        shapes = {name: self._shape(name) for name in [port.name for port in inputs] + written}
        nodes = fuse(nodes, [*(port.name for port in outputs), *given], shapes)
        left = [port.name for port in inputs] + [name for node in nodes for name in node.outputs]
        self.graph = FloatGraph(
            inputs=inputs,
            outputs=outputs,
            nodes=tuple(nodes),
            shapes={name: shapes[name] for name in left},
            metadata=dict(model.metadata_props),
            description=_description(model),
            given=given,
            decided=frozenset(name_of(value) for node in decisions for value in node.outputs),
        )

    def runner(
        self, tensors: Sequence[str], threads: int | None = None
    ) -> Callable[[Mapping[str, NDArray[Any]]], Arrays]:
        """A function from one sample's inputs to these tensors of the graph, in float.

        Several threads may call it at once. Each call uses `threads`, or the model's number.
        """
        threads = threads or self._threads
        sources = (source for name in tensors for source in self._sources(name))
        values = [self._values[name] for name in dict.fromkeys(sources)]
        producers = {value: node for value in values if (node := value.producer()) is not None}
        nodes = with_ancestors(self._model.graph, producers.values())
        evaluate = evaluator(self._model, nodes, list(producers), threads) if nodes else None

        def run(sample: Mapping[str, NDArray[Any]]) -> Arrays:
            found = {**sample, **(evaluate(sample) if evaluate else {})}
            return {name: self._compute(name, found) for name in tensors}

        return run

    def check_batch(self, sample: Mapping[str, NDArray[Any]]) -> None:
        """Raise `Error` unless a batch gives the same results as its samples one at a time."""
        if self._original is not None:
            require_independent_samples(
                self._original, self._model, self._batch, sample, self._threads
            )

    def _sources(self, name: str) -> list[str]:
        """The ONNX tensors that this one is, or is computed from."""
        if name not in self._views:
            return [name]
        return [each for source in self._views[name].sources for each in self._sources(source)]

    def _compute(self, name: str, found: Arrays) -> NDArray[Any]:
        if name not in self._views:
            return found[name]
        view = self._views[name]
        return view.compute(*(self._compute(source, found) for source in view.sources))

    def _shape(self, name: str) -> Shape:
        if name in self._views:
            return self._views[name].shape
        return shape_of(self._values[name]) or ()


def _drop_weights(*models: ir.Model | None) -> None:
    """Graphs are cyclic, so their weights would else stay until the next full collection."""
    for model in filter(None, models):
        for value in model.graph.initializers.values():
            value.const_value = None


def _description(model: ir.Model) -> dict[str, str]:
    """The fields of ONNX Runtime's ModelMetadata."""
    return {
        "producer_name": model.producer_name or "",
        "graph_name": model.graph.name or "",
        "domain": model.domain or "",
        "description": model.doc_string or "",
        "graph_description": model.graph.doc_string or "",
        "version": str(model.model_version or 0),
    }
