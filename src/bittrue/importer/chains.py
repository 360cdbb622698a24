"""Finding the elementwise nodes that together are one function of one tensor."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from bittrue.importer.formulas import Formula, Values
from bittrue.importer.nodes import Function
from bittrue.importer.values import (
    activations,
    constant_of,
    is_auxiliary,
    name_of,
    operator_of,
    positions,
    shape_of,
)

LAYERS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
SUMS = {"Add", "Sub", "Sum", "Mean", "Neg", "Identity", "BatchNormalization"}
CLAMPS = {"Relu", "Clip", "HardSigmoid", "Max", "Min"}

MOST_TABLES = 4096  # for one node: it has one for each position along its constants' axis
STEEPEST = 1e3
_MAGNITUDES = np.geomspace(1e-3, 1e4, 100)
PROBES = np.concatenate([-_MAGNITUDES[::-1], [0], _MAGNITUDES])[None]
BISECTIONS = 20


@dataclass(frozen=True)
class Chain:
    source: str
    formulas: Sequence[Formula]

    def __call__(self, x: Values) -> Values:
        known = {self.source: x}
        with np.errstate(all="ignore"):  # as in 1 / (1 + exp(-x)), a step may overflow harmlessly
            for formula in self.formulas:
                operands = (known[o] if isinstance(o, str) else o for o in formula.operands)
                x = known[formula.result] = formula.apply(*operands)
        return x


def regions(
    last: ir.Node, admits: Callable[[ir.Node], bool], places: Mapping[ir.Node, int]
) -> Iterator[list[ir.Node]]:
    """Ever longer runs of nodes that read one tensor, and of which only `last` is read outside."""
    members, frontier = [last], set(activations(last))
    while frontier:
        if len(frontier) == 1:
            yield members[::-1]
        producers = [node for value in frontier if (node := value.producer()) is not None]
        latest = max(producers, key=places.__getitem__, default=None)
        if latest is None or not admits(latest):
            return
        result = latest.outputs[0]
        if result.is_graph_output() or not set(result.consumers()) <= set(members):
            return
        members.append(latest)
        frontier = frontier - {result} | set(activations(latest))


def find_functions(
    graph: ir.Graph, formulas: Mapping[ir.Node, Formula]
) -> Iterator[tuple[list[ir.Node], Function]]:
    """The longest chains that a table can hold, among the nodes that have formulas."""
    places = positions(graph)
    left = set(formulas)
    for last in reversed(graph):
        if last not in left or is_auxiliary(last.outputs[0]):
            continue
        for members in reversed(list(regions(last, left.__contains__, places))):
            if all(_is_linear(node) or _is_clamp(node) for node in members):
                break
            if _folds_into_layer(members[0]):
                continue
            if function := _function(members, [formulas[node] for node in members]):
                left -= set(members)
                yield members, function
                break


def _is_linear(node: ir.Node) -> bool:
    operator = operator_of(node)
    constant = [constant_of(value) is not None for value in node.inputs]
    scales = (operator == "Mul" and any(constant)) or (operator == "Div" and constant[1])
    return len(activations(node)) == 1 and (operator in SUMS or scales)


def _is_clamp(node: ir.Node) -> bool:
    bounds = (bound for value in node.inputs if (bound := constant_of(value)) is not None)
    single = len(activations(node)) == 1 and all(bound.size == 1 for bound in bounds)
    return operator_of(node) in CLAMPS and single


def _folds_into_layer(node: ir.Node) -> bool:
    """Whether only scales and offsets, each with one reader, lead from a layer through the node."""
    while _is_linear(node):
        (source,) = activations(node)
        producer = source.producer()
        if producer is None or source.is_graph_output() or len(source.consumers()) > 1:
            return False
        if operator_of(producer) in LAYERS:
            return True
        node = producer
    return False


def _function(members: Sequence[ir.Node], formulas: Sequence[Formula]) -> Function | None:
    (source,) = activations(members[0])
    shape, axes = shape_of(source), set[int]().union(*(formula.axes for formula in formulas))
    if not shape or 0 in shape or is_auxiliary(source) or len(axes) > 1:
        return None
    axis = min(axes, default=None)
    chain = Chain(name_of(source), formulas)
    if (axis is not None and (shape[axis] or 0) > MOST_TABLES) or not _fits_a_table(chain):
        return None
    return Function(
        name=name_of(members[0]),
        merged=tuple(map(name_of, members[1:])),
        inputs=(chain.source,),
        outputs=(formulas[-1].result,),
        evaluate=chain,
        axis=axis,
    )


def _fits_a_table(chain: Chain) -> bool:
    """Halving each interval toward its greater change closes in on any jump or pole."""
    values = chain(PROBES)
    left, right, at_left, at_right = PROBES[:, :-1], PROBES[:, 1:], values[:, :-1], values[:, 1:]
    for _ in range(BISECTIONS):
        with np.errstate(invalid="ignore"):
            if not (np.abs(at_right - at_left) <= STEEPEST * (right - left)).all():
                return False
        middle = (left + right) / 2
        at_middle = chain(middle)
        lower = np.abs(at_middle - at_left) > np.abs(at_right - at_middle)
        left, at_left = np.where(lower, left, middle), np.where(lower, at_left, at_middle)
        right, at_right = np.where(lower, middle, right), np.where(lower, at_middle, at_right)
    return True
