"""Each layer's time, beside the least that this machine's arithmetic and memory allow."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.cpu import choose_isa, rates
from bittrue.errors import require
from bittrue.graph import (
    Activation,
    Convolution,
    FloatSegment,
    Graph,
    MaxPool,
    Operator,
    Shape,
    Tensor,
    Winograd,
)
from bittrue.graph.linear import Linear
from bittrue.model import Model
from bittrue.model.engine import Runner, run_segments
from bittrue.report.float_model import Feeds
from bittrue.report.inspection.description import describe

ACTIVATION_BYTES = 128 << 10  # for each thread: past the first-level cache, within the second


@dataclass(frozen=True)
class Rates:
    """A second, on all threads. Weights are read from wherever all of the model's fit."""

    products: float
    weight_bytes: float
    activation_bytes: float


@dataclass(frozen=True)
class LayerTime:
    """For one sample. `gap_ms` is the time beyond the greater floor."""

    name: str
    algorithm: str
    fused: list[str]  # layers that run inside it
    shape: Shape  # of its output
    products: int
    weight_bytes: int
    activation_bytes: int
    ms: float
    compute_floor_ms: float
    memory_floor_ms: float
    gap_ms: float


@dataclass(frozen=True)
class LayerTimes:
    rates: Rates
    rows: list[LayerTime]  # the largest gap first


def time_layers(model: Model, feeds: Feeds) -> LayerTimes:
    require(model.backend == "cpu", f"layers are timed on the cpu back end, not on {model.backend}")
    seconds, shapes = model.time_layers(feeds), _shapes(model, feeds)
    isa, threads = choose_isa(model.isa), model.threads
    machine = Rates(
        rates.products_per_second(isa, threads),
        rates.bytes_per_second(isa, threads, sum(map(_weight_bytes, model.graph.operators))),
        rates.bytes_per_second(isa, threads, ACTIVATION_BYTES * threads),
    )
    rows = [
        _row(chain, seconds[chain[0].name], shapes, machine)
        for chain in _chains(model.graph, seconds)
    ]
    return LayerTimes(machine, sorted(rows, key=lambda row: -row.gap_ms))


def _shapes(model: Model, feeds: Feeds) -> dict[Tensor, Shape]:
    """Of one sample. Only running a float segment tells the sizes that come out of it."""
    shapes: dict[Tensor, Shape] = {}

    def load(part: Graph | FloatSegment) -> Runner:
        def run(sample: Sequence[Array]) -> list[Array]:
            if isinstance(part, Graph):
                shapes.update(part.bind([array.shape for array in sample]))
            outputs = model.engine.load_segment(part)(sample)
            for tensor, array in zip(part.inputs + part.outputs, [*sample, *outputs], strict=True):
                shapes[tensor] = array.shape
            return outputs

        return run

    run_segments(model.graph, load)(next(model.graph.split(model.checked(feeds))))
    return shapes


def _chains(graph: Graph, seconds: Mapping[str, float]) -> Iterator[list[Operator]]:
    """Each layer that took time, and after it those that took none because they ran there."""
    for layer in graph.operators:
        if seconds.get(layer.name):
            chain = [layer]
            while (later := graph.sole_reader(chain[-1])) and _was_fused(later, seconds):
                chain.append(later)
            yield chain


def _was_fused(layer: Operator, seconds: Mapping[str, float]) -> bool:
    is_depthwise = isinstance(layer, Convolution) and layer.is_depthwise
    may_fuse = is_depthwise or isinstance(layer, Activation | MaxPool)
    return may_fuse and not seconds.get(layer.name)


def _row(
    chain: list[Operator], seconds: float, shapes: Mapping[Tensor, Shape], machine: Rates
) -> LayerTime:
    layer, *fused = chain
    shape, weights = shapes[chain[-1].output], sum(map(_weight_bytes, chain))
    products = sum(_products(each, shapes[each.output]) for each in chain)
    parts = ["table" if isinstance(o, Activation) else describe(o).algorithm for o in fused]
    activations = sum(
        math.prod(shapes[tensor]) * np.dtype(tensor.dtype).itemsize
        for tensor in {*layer.inputs, *chain[-1].outputs}
    )
    compute = products / machine.products
    memory = max(weights / machine.weight_bytes, activations / machine.activation_bytes)
    return LayerTime(
        name=layer.name,
        algorithm=" + ".join([describe(layer).algorithm, *parts]),
        fused=[each.name for each in fused],
        shape=shape,
        products=products,
        weight_bytes=weights,
        activation_bytes=activations,
        ms=seconds * 1e3,
        compute_floor_ms=compute * 1e3,
        memory_floor_ms=memory * 1e3,
        gap_ms=(seconds - max(compute, memory)) * 1e3,
    )


def _weight_bytes(layer: Operator) -> int:
    return layer.weights.nbytes if isinstance(layer, Linear) else 0


def _products(layer: Operator, output: Shape) -> int:
    """Those that the layer's own algorithm needs."""
    if isinstance(layer, Winograd):
        return layer.weights.size * math.prod(-(-side // layer.tile.span) for side in output[2:])
    if isinstance(layer, Convolution):
        terms = layer.weights.size // len(layer.weights)
        return math.prod(output) * terms // math.prod(layer.window.spacing or ())
    return 0
