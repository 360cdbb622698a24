"""Calibrate, choose, build and measure."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.graph import Graph, Linear, Winograd
from bittrue.importer import nodes
from bittrue.importer.model import FloatModel
from bittrue.quantizer import rescue, selection
from bittrue.quantizer.builder import Recipe
from bittrue.quantizer.calibration import Sample, calibrate, without_samples
from bittrue.quantizer.crew import Crew
from bittrue.quantizer.judge import Score
from bittrue.quantizer.lowering import build
from bittrue.quantizer.needs import MOVES, Width, find_needs
from bittrue.quantizer.options import DIRECT, Options
from bittrue.quantizer.stages import Runner
from bittrue.quantizer.summary import Summary
from bittrue.quantizer.trials import Trials


@dataclass(frozen=True)
class Workshop:
    """What the quantizer borrows from the layers above it."""

    target: str
    crew: Crew
    cycles: selection.Cycles
    load: Callable[[Graph], Runner]  # whose every call runs on its caller's thread alone
    progress: Callable[[str, int], None]


def quantize_graph(
    model: FloatModel,
    samples: Iterable[Sample] | None,
    pixels: tuple[Array, Array] | None,
    options: Options,
    shop: Workshop,
) -> tuple[Graph, Summary]:
    source = model.graph
    needs = find_needs(source, options)
    ladders = selection.find_ladders(source, options, shop.cycles)
    if samples is None:
        require(not ladders or options.winograd == "auto", "Winograd needs calibration data")
        seen, ladders = without_samples(model, needs), {}
    else:
        tiles = {
            layer: [name for name in ladder if name != DIRECT] for layer, ladder in ladders.items()
        }
        advance, histograms = (
            partial(shop.progress, "calibrating"),
            options.tile_strategy is not None,
        )
        seen = calibrate(model, needs, tiles, histograms, samples, advance, shop.crew)

    shop.progress("rounding weights", 0)
    recipe = Recipe(source, needs, seen, options, pixels, shop.crew)
    trials = Trials(recipe, shop.load, partial(shop.progress, "measuring"))
    choice, wide = selection.fastest(ladders), frozenset[str]()
    if (
        not options.is_lossy
        and seen.fitted
        and trials.start(choice, wide)().worst < rescue.POOR_DECIBELS
    ):
        wide = rescue.widen(_narrow_tensors(recipe), partial(trials.start, {}))
    if options.winograd == "auto":
        choice = selection.guard(
            ladders,
            lambda tried: trials.start(tried, wide),
            lambda: trials.varied(plain=True, weight_rounding="nearest").start({}, frozenset()),
            len(seen.trials),
        )
    graph, score = build(recipe, choice, wide), trials.start(choice, wide)()
    summary = _summarize(graph, recipe, score, wide, shop.target)
    if options.accumulator_bits is not None:
        unlimited = trials.varied(accumulator_bits=None).start(choice, wide)()
        summary = replace(
            summary, accumulator_bits=options.accumulator_bits, unlimited_sqnr=unlimited.decibels
        )
    return graph, summary


def _narrow_tensors(recipe: Recipe) -> dict[str, float]:
    """Those that are rounded to 8 bits, in order, each with its share of the products."""
    source, carriers = recipe.source, MOVES | nodes.MaxPool | nodes.Interpolate | nodes.Constant
    names = [port.name for port in source.inputs]
    names += [
        name for node in source.nodes if not isinstance(node, carriers) for name in node.outputs
    ]
    products = Counter[str]()
    for layer in (node for node in source.nodes if isinstance(node, nodes.Conv)):
        outputs = math.prod(size or 1 for size in source.shapes[layer.outputs[0]])
        products[layer.inputs[0]] += outputs * layer.weights[0].size
    total = max(products.total(), 1)
    return {
        name: products[name] / total
        for name in names
        if recipe.needs[name].width is Width.NARROW and name not in source.given
    }


def _summarize(
    graph: Graph, recipe: Recipe, score: Score, wide: frozenset[str], target: str
) -> Summary:
    source, layers = (
        recipe.source,
        {op.name: op for op in graph.operators if isinstance(op, Linear)},
    )
    eligible = (layers[node.name] for node in selection.eligible_layers(source))
    kept = (
        name
        for node in source.nodes
        if recipe.options.keeps(node, "int16")
        for name in node.outputs
    )
    return Summary(
        target=target,
        samples=recipe.seen.fitted,
        held_out=recipe.seen.held_out,
        sqnr=score.decibels,
        agreement=score.agreement,
        algorithms={
            op.name: op.tile.name if isinstance(op, Winograd) else DIRECT for op in eligible
        },
        weight_bytes=sum(op.weights.size for op in layers.values()),
        direct_weight_bytes=sum(
            node.weights.size for node in source.nodes if isinstance(node, nodes.Conv)
        ),
        float_operators=tuple(name for part in graph.float_segments for name in part.operators),
        wide_tensors=(*kept, *sorted(wide)),
        decided_outputs=tuple(port.name for port in source.outputs if port.name in source.decided),
    )
