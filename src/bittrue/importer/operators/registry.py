"""The function that lowers each operator."""

from collections.abc import Callable

from bittrue.importer.nodes import Node
from bittrue.importer.operands import Operands

Lowering = Callable[[Operands], list[Node]]
LOWERINGS: dict[str, Lowering] = {}


def lowers(*operators: str) -> Callable[[Lowering], Lowering]:
    def register(function: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(operators, function))
        return function

    return register
