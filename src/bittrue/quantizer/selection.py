"""`winograd="auto"`: the fastest algorithms that keep the outputs accurate."""

from collections.abc import Callable

from bittrue.arith import TILES, Tile
from bittrue.graph.linear import suits_winograd
from bittrue.importer.nodes import Conv, FloatGraph, Shape
from bittrue.quantizer.judge import Verdict
from bittrue.quantizer.options import DIRECT, Options

Cycles = Callable[[Shape, int, int, Tile | None], float]  # output sizes, inputs, outputs
Choice = dict[Conv, str]
Ladder = dict[str, float]  # a layer's algorithms with their cycles, from the fastest to direct

AUTO_TILES = ("F2", "F4i")  # from the more accurate
NARROWEST_GROUP = 16  # inputs; on fewer, the transforms cost more than all products
WORTHWHILE = 0.93  # a noisier algorithm must take less than this share of the cycles
AMPLE_DECIBELS = 30
UNSEEN_DECIBELS = 8  # over the root of the held-out samples, which lack the rare images that clip
ALLOWED_LOSS = 6
MARGIN = 0.75  # decibels; the held-out samples are few


def eligible_layers(graph: FloatGraph) -> list[Conv]:
    return [
        node
        for node in graph.nodes
        if isinstance(node, Conv)
        and suits_winograd(node.window)
        and (node.groups == 1 or node.weights.shape[1] >= NARROWEST_GROUP)
    ]


def find_ladders(graph: FloatGraph, options: Options, cycles: Cycles) -> dict[Conv, Ladder]:
    """The layers that may use Winograd."""
    ladders = {}
    for layer in eligible_layers(graph):
        keeps_codes = layer.weight_scale is not None and options.winograd == "auto"
        if keeps_codes or options.winograd == "off" or options.keeps(layer, DIRECT):
            continue
        outputs, inputs = len(layer.weights) // layer.groups, layer.weights.shape[1]
        sizes = graph.shapes[layer.outputs[0]][2:]
        ladder = {DIRECT: layer.groups * cycles(sizes, inputs, outputs, None)}
        for name in AUTO_TILES if options.winograd == "auto" else (options.winograd,):
            cost = layer.groups * cycles(sizes, inputs, outputs, TILES[name])
            if options.winograd != "auto" or cost < WORTHWHILE * min(ladder.values()):
                ladder[name] = cost
        if len(ladder) > 1:
            ladders[layer] = dict(reversed(ladder.items()))
    return ladders


def fastest(ladders: dict[Conv, Ladder]) -> Choice:
    return {layer: next(iter(ladder)) for layer, ladder in ladders.items()}


def guard(
    ladders: dict[Conv, Ladder],
    start: Callable[[Choice], Verdict],
    start_plain: Callable[[], Verdict],
    samples: int,
) -> Choice:
    """Step layers down, those with the most noise for their saving first, until the floor holds."""
    choice = fastest(ladders)
    score, ample = start(choice)(), AMPLE_DECIBELS + UNSEEN_DECIBELS / samples**0.5
    if not ladders or score.worst >= ample:
        return choice
    direct, plain = (verdict() for verdict in (start({}), start_plain()))
    floor = min(ample, max(direct.worst - ALLOWED_LOSS, plain.worst + MARGIN))
    allowed, noise = 10 ** (-floor / 10), score.noise
    if allowed <= direct.noise:
        return {}
    if noise <= allowed:
        return choice
    alone = {
        (layer, name): start({layer: name})
        for layer, ladder in ladders.items()
        for name in ladder
        if name != DIRECT
    }
    added = {
        pair: max(verdict().noise - direct.noise, direct.noise / 100)
        for pair, verdict in alone.items()
    }

    def noise_of(layer: Conv, name: str) -> float:
        return added.get((layer, name), 0)

    def relief(layer: Conv, name: str) -> float:
        return noise_of(layer, choice[layer]) - noise_of(layer, name)

    measured = noise
    while noise > allowed:
        steps = [
            (relief(layer, name) / (cycles - ladder[choice[layer]]), layer, name)
            for layer, ladder in ladders.items()
            for name, cycles in ladder.items()
            if cycles > ladder[choice[layer]]
        ]
        if not steps:
            break
        _, layer, name = max(steps, key=lambda step: step[0])
        # In proportion, so that it reaches the direct model's whether or not the parts add up.
        share = relief(layer, name) / sum(noise_of(*pair) for pair in choice.items())
        noise -= share * (noise - direct.noise)
        choice[layer] = name
        if noise <= max(allowed, measured / 2):  # noises only roughly add, so see for real
            noise = measured = start(choice)().noise
    return choice
