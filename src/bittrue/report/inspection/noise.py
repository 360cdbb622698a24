"""Each layer's SQNR against the float model: alone, and accumulated."""

import glob
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from bittrue.arith.codes import dequantize, in_steps, saturate
from bittrue.arith.lanes import Array
from bittrue.arith.quality import Sqnr
from bittrue.errors import require
from bittrue.files import PathLike
from bittrue.graph import Graph, Operator, Quantize, Tensor
from bittrue.graph.tensor import FreeShape, holds_class_scores
from bittrue.reference import ReferenceExecutor


class Noise:
    """Call `start` with each sample, then `add` with each layer's output for it."""

    def __init__(self, graph: Graph, float_file: PathLike, threads: int) -> None:
        # Imported here, since inspecting without a float model must not load ONNX.
        from bittrue.importer.model import FloatModel

        # The same nodes stay in float as when it was quantized. Each is listed as "Type (name)".
        labels = [label for segment in graph.float_segments for label in segment.operators]
        kept = [glob.escape(label.partition(" (")[2].removesuffix(")")) for label in labels]
        float_model = FloatModel(float_file, kept, threads)
        known = float_model.graph.shapes
        _require_same_ports(graph, known, float_file)
        self._names = {t: name for t in graph.tensors if (name := onnx_name(t.name, known))}
        self._run = float_model.runner(list(self._names.values()))
        self._inputs = [tensor.name for tensor in graph.inputs]
        self._scores = {t.name for t in graph.outputs if holds_class_scores(t.shape)}
        # An image's codes are shifted by a fraction of a step, which their readers' biases undo.
        self._offsets = {
            layer.output: layer.output.along_channels(layer.offset)
            for layer in graph.operators
            if isinstance(layer, Quantize)
        }
        self._exact: dict[Tensor, Array] = {}
        self.alone: dict[Operator, Sqnr] = defaultdict(Sqnr)
        self.accumulated: dict[Operator, Sqnr] = defaultdict(Sqnr)

    def start(self, sample: Sequence[Array]) -> None:
        found = self._run(dict(zip(self._inputs, sample, strict=True)))
        self._exact = {t: found[n] for t, n in self._names.items() if t.admits(found[n].shape)}

    def add(self, layer: Operator, output: Array) -> None:
        exact = self._exact.get(layer.output)
        if exact is None or exact.shape != output.shape:
            return
        centre = self._names[layer.output] in self._scores
        self.accumulated[layer].add(exact, self._reals(layer.output, output), centre)
        # A graph's inputs need a first axis of known size.
        if not all(t in self._exact and t.shape and t.shape[0] for t in layer.inputs):
            return
        inputs = tuple(dict.fromkeys(layer.inputs))
        executor = ReferenceExecutor(Graph(inputs, layer.outputs, (layer,)))
        _, trace = next(executor.layers([self._codes(t, self._exact[t]) for t in inputs]))
        self.alone[layer].add(exact, self._reals(layer.output, trace.output), centre)

    def _codes(self, tensor: Tensor, reals: Array) -> Array:
        if tensor.codes is None:
            return reals
        spread = tensor.along_channels
        steps = in_steps(reals, spread(tensor.codes.scale), self._offsets.get(tensor, 0))
        return saturate(steps + spread(tensor.codes.zero_point), tensor.dtype)

    def _reals(self, tensor: Tensor, codes: Array) -> Array:
        if tensor.codes is None:
            return codes
        scale, zero_point = map(
            tensor.along_channels, (tensor.codes.scale, tensor.codes.zero_point)
        )
        reals: Array = dequantize(codes, scale, zero_point) - scale * self._offsets.get(tensor, 0)
        return reals


def onnx_name(name: str, known: Container[str]) -> str | None:
    """A tensor's name without the quantizer's suffixes. ONNX's own names can hold colons too."""
    while name and name not in known:
        name = name.rpartition(":")[0]
    return name or None


def _require_same_ports(graph: Graph, shapes: Mapping[str, FreeShape], path: PathLike) -> None:
    for tensor in graph.inputs + graph.outputs:
        require(
            shapes.get(tensor.name) == tensor.shape,
            f"{path} is another model: it has no tensor {tensor.name!r} of shape {tensor.shape}; "
            "give the one that was quantized",
        )
