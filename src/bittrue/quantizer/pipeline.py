"""Calibrate, choose, build and measure."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from bittrue.arith.lanes import Array
from bittrue.graph import Graph, Linear, Winograd
from bittrue.importer.model import FloatModel
from bittrue.quantizer import selection
from bittrue.quantizer.builder import Recipe
from bittrue.quantizer.calibration import Sample, calibrate
from bittrue.quantizer.judge import Runner, Score, judge
from bittrue.quantizer.needs import find_needs
from bittrue.quantizer.options import DIRECT, Options
from bittrue.quantizer.summary import Summary


@dataclass(frozen=True)
class Workshop:
    """What the quantizer borrows from the layers above it."""

    target: str
    threads: int
    cycles: selection.Cycles
    load: Callable[[Graph], Runner]
    progress: Callable[[str, int], None]


def quantize_graph(
    model: FloatModel,
    samples: Iterable[Sample],
    pixels: tuple[Array, Array] | None,
    options: Options,
    shop: Workshop,
) -> tuple[Graph, Summary]:
    source, needs = model.graph, find_needs(model.graph)
    ladders = selection.find_ladders(source, options, shop.cycles)
    tiles = {
        layer: [name for name in ladder if name != DIRECT] for layer, ladder in ladders.items()
    }
    advance, histograms = partial(shop.progress, "calibrating"), options.tile_strategy is not None
    seen = calibrate(model, needs, tiles, histograms, samples, advance, shop.threads)
    recipe, scores = Recipe(source, needs, seen, options, pixels), dict[object, Score]()

    def measure(graph: Graph) -> Score:
        if graph.operators not in scores:
            shop.progress("measuring", len(scores))
            scores[graph.operators] = judge(graph, shop.load(graph), seen.trials)
        return scores[graph.operators]

    def plain() -> Score:
        nearest = replace(options, weight_rounding="nearest")
        graph = replace(recipe, options=nearest, plain=True).build({})
        return judge(graph, shop.load(graph), seen.trials)

    shop.progress("rounding weights", 0)
    choice = selection.fastest(ladders)
    if options.winograd == "auto":
        choice = selection.guard(ladders, lambda tried: measure(recipe.build(tried)), plain)
    graph = recipe.build(choice)
    score = measure(graph)
    unlimited = None
    if options.accumulator_bits is not None:
        unlimited = measure(
            replace(recipe, options=replace(options, accumulator_bits=None)).build(choice)
        ).decibels
    layers = {op.name: op for op in graph.operators if isinstance(op, Linear)}
    eligible = (layers[node.name] for node in selection.eligible_layers(source))
    return graph, Summary(
        target=shop.target,
        accumulator_bits=options.accumulator_bits,
        unlimited_sqnr=unlimited,
        samples=seen.fitted,
        held_out=seen.held_out,
        sqnr=score.decibels,
        agreement=score.agreement,
        algorithms={
            op.name: op.tile.name if isinstance(op, Winograd) else DIRECT for op in eligible
        },
        weight_bytes=sum(op.weights.size for op in layers.values()),
        direct_weight_bytes=sum(node.weights.size for node in seen.windows),
        float_operators=tuple(
            name for segment in graph.float_segments for name in segment.operators
        ),
        wide_tensors=tuple(t.name for t in graph.tensors if t.dtype == "uint16"),
    )
