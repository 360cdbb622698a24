"""Several registers that go through a formula side by side."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from bittrue.cpu.llvm.values import Value


def _on_each(function: Callable[..., Value]) -> Callable[..., "Bundle"]:
    return lambda self, *operands: self.map(function, *operands)


class Bundle:
    """Each step is emitted for all of them before the next, so that no step waits for the last.

    A processor looks only so far ahead, and LLVM keeps the order that it is given.
    """

    def __init__(self, values: Iterable[Value]) -> None:
        self.values = list(values)

    def map(self, function: Callable[..., Value], *operands: Any) -> "Bundle":
        """An operand is a bundle of the same length, or the same for each register."""
        columns = (o.values if isinstance(o, Bundle) else [o] * len(self.values) for o in operands)
        return Bundle(map(function, self.values, *columns))

    __add__ = __radd__ = _on_each(operator.add)
    __sub__ = _on_each(operator.sub)
    __mul__ = _on_each(operator.mul)
    __and__ = _on_each(operator.and_)
    __or__ = _on_each(operator.or_)
    __lshift__ = _on_each(operator.lshift)
    __rshift__ = _on_each(operator.rshift)
    __rlshift__ = _on_each(Value.__rlshift__)
    clip = _on_each(Value.clip)
    to = _on_each(Value.to)
    view = _on_each(Value.view)
