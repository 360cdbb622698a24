"""A record of all that a plan computes from its sizes, so that other sizes need no planning.

A `Traced` stands where a planner expects a number. Arithmetic on it goes on the tape. So does every
decision: a replay that would decide otherwise stops, and those sizes are planned anew. A planner
is thus right whatever it does with a size, and fast if it leaves choices to `lifted` functions.
"""

import math
import operator
from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Any, cast

import numpy as np

from bittrue.arith.lanes import Array

Values = list[Any]  # of one replay, by slot


class _DivergedError(Exception):
    pass


def _expect(value: object, expected: object) -> None:
    if value != expected:
        raise _DivergedError


def _pack(*items: object) -> tuple[object, ...]:
    return items


class Tape:
    def __init__(self, sizes: Sequence[int]) -> None:
        self._values: Values = list(sizes)
        self.inputs = [cast(int, Traced(self, slot, size)) for slot, size in enumerate(sizes)]
        self._calls: list[tuple[int, Callable[..., Any], Callable[[Values], Any]]] = []
        self._slots: dict[Hashable, int] = {}  # of constants and of calls, so that none is twice

    def replay(self, sizes: Sequence[int]) -> Values | None:
        values = [*sizes, *self._values[len(sizes) :]]
        try:
            for slot, function, fetch in self._calls:
                values[slot] = function(*fetch(values))
        except _DivergedError:
            return None
        return values

    def reader(self, numbers: Sequence[int]) -> Callable[[Values], Array]:
        """A function from a replay to these numbers, as int64."""
        slots = np.array([self.slot(number) for number in numbers], np.intp)
        distinct, order = np.unique(slots, return_inverse=True)
        wanted = distinct.tolist()
        return lambda values: np.array([values[slot] for slot in wanted], np.int64)[order]

    def call(self, function: Callable[..., Any], *arguments: object) -> "Traced":
        slots = tuple(map(self.slot, arguments))
        slot = self._slots.get((function, slots))
        if slot is None:
            first = slice(slots[0], slots[0] + 1)
            fetch: Any = operator.itemgetter(*slots) if slots[1:] else operator.itemgetter(first)
            slot = self._add((function, slots), function(*fetch(self._values)))
            self._calls.append((slot, function, fetch))
        return Traced(self, slot, self._values[slot])

    def slot(self, value: object) -> int:
        if isinstance(value, Traced):
            return value.slot
        if isinstance(value, tuple) and _tape_of(value):
            return self.call(_pack, *value).slot
        key = type(value), id(value) if isinstance(value, np.ndarray) else value
        return self._slots[key] if key in self._slots else self._add(key, value)

    def _add(self, key: Hashable, value: object) -> int:
        self._slots[key] = len(self._values)
        self._values.append(value)
        return self._slots[key]


def _arithmetic(function: Callable[..., Any], neutral: int | None = None) -> Callable[..., Any]:
    def method(self: "Traced", *others: object) -> Any:
        if others and type(others[0]) is int and others[0] == neutral:
            return self
        return self.tape.call(function, self, *others)

    return method


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: self.tape.call(function, other, self)


def _decision(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: settled(self.tape.call(function, self, *others))


class Traced:
    """It is no subclass of int, so nothing can read its value behind the tape's back."""

    __slots__ = ("slot", "tape", "value")
    __array_ufunc__ = None  # so that `array * traced` comes here

    def __init__(self, tape: Tape, slot: int, value: Any) -> None:
        self.tape, self.slot, self.value = tape, slot, value

    __add__ = __radd__ = _arithmetic(operator.add, 0)
    __mul__ = __rmul__ = _arithmetic(operator.mul, 1)
    __sub__, __rsub__ = _arithmetic(operator.sub, 0), _reflected(operator.sub)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _reflected(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv), _reflected(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod), _reflected(operator.mod)
    __neg__, __ceil__ = _arithmetic(operator.neg), _arithmetic(math.ceil)
    __lt__, __le__ = _decision(operator.lt), _decision(operator.le)
    __gt__, __ge__ = _decision(operator.gt), _decision(operator.ge)
    __eq__, __hash__ = _decision(operator.eq), _decision(hash)
    __bool__, __index__ = _decision(bool), _decision(operator.index)


def settled[T](value: T) -> T:
    """The plain value. The tape then serves only sizes that give the same."""
    if not isinstance(value, Traced):
        return value
    value.tape.call(_expect, value, value.value)
    return cast(T, value.value)


def invariant[T](value: T) -> T:
    """The plain value of something that is known to be the same at every size."""
    return cast(T, value.value) if isinstance(value, Traced) else value


def lifted[Function: Callable[..., Any]](function: Function) -> Function:
    """A pure function as one entry of the tape, which sees plain values and may decide freely.

    Its arguments are hashable, arrays or traced. A tuple that it gives has one length at all sizes.
    """

    @wraps(function)
    def call(*arguments: object) -> Any:
        tape = _tape_of(arguments)
        if tape is None:
            return function(*arguments)
        result = tape.call(function, *arguments)
        if isinstance(result.value, tuple):
            return tuple(tape.call(operator.getitem, result, n) for n in range(len(result.value)))
        return result

    return cast(Function, call)


def _tape_of(items: tuple[object, ...]) -> Tape | None:
    for item in items:
        if isinstance(item, Traced):
            return item.tape
        if isinstance(item, tuple) and (tape := _tape_of(item)):
            return tape
    return None


larger: Callable[[int, int], int] = lifted(max)
smaller: Callable[[int, int], int] = lifted(min)
