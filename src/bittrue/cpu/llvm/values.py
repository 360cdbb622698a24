"""Numbers and addresses in registers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bittrue.cpu.llvm.text import Builder, Type, constant, listing, sized_type, type_of

DIVIDE = "divide"  # see `division`
# For integers, and for floats.
RELATIONS = {"<": ("slt", "olt"), ">": ("sgt", "ogt"), "==": ("eq", "oeq"), "!=": ("ne", "une")}

type Operand = Value | int | float


def has_short_addresses(builder: Builder) -> bool:
    return builder.module.triple.startswith(("thumb", "riscv32"))


def call(builder: Builder, name: str, result: Type, *arguments: "Value") -> "Value":
    """Call an intrinsic, or a function of this module."""
    return Value(builder, result, builder.compute(_call(builder, name, result, arguments)))


def call_void(builder: Builder, name: str, *arguments: "Value | Pointer") -> None:
    builder.do(_call(builder, name, "void", arguments))


def _call(
    builder: Builder, name: str, result: Type | str, arguments: Sequence["Value | Pointer"]
) -> str:
    if name not in builder.module.globals:
        types = ", ".join(str(argument.type) for argument in arguments)
        builder.module.globals[name] = f"declare {result} @{name}({types})"
    return f"call {result} @{name}({', '.join(map(str, arguments))})"


@dataclass(eq=False, slots=True)
class Value:
    """A signed integer or a float, scalar or vector. Integer arithmetic wraps.

    A Python number takes the other operand's type, and a scalar spreads over a vector's lanes.
    """

    builder: Builder
    type: Type
    name: str  # or a constant

    def __str__(self) -> str:
        return f"{self.type.text} {self.name}"

    @property
    def lanes(self) -> int | None:
        return self.type.lanes

    @property
    def dtype(self) -> str:
        return self.type.dtype

    @property
    def bits(self) -> int:
        return (self.type.lanes or 1) * self.type.lane_bits

    def __add__(self, other: Operand) -> "Value":
        return self if other == 0 else self._binary("add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self if other == 0 else self._binary("sub", other)

    def __rsub__(self, other: int) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Value":
        return self if other == 1 else self._binary("mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self._binary("div", other)

    def __floordiv__(self, other: Operand) -> "Value":
        """Neither operand may be negative, here and in `%`."""
        if other == 1:
            return self
        if not self._lacks_division(other):
            return self._binary("udiv", other)
        dividend, divisor = self._match(other)
        if dividend.lanes is None:
            return call(self.builder, DIVIDE, self.type, dividend, divisor)
        result = dividend
        for n in range(dividend.lanes):
            result = result.with_lane(n, dividend.lane(n) // divisor.lane(n))
        return result

    def __rfloordiv__(self, other: int) -> "Value":
        return self.like(other) // self

    def __mod__(self, other: Operand) -> "Value":
        if self._lacks_division(other):
            return self - self // other * other
        return self._binary("urem", other)

    def __rmod__(self, other: int) -> "Value":
        return self.like(other) % self

    def __lshift__(self, other: Operand) -> "Value":
        return self._binary("shl", other)

    def __rlshift__(self, other: int) -> "Value":
        return self.like(other) << self

    def __rshift__(self, other: Operand) -> "Value":
        return self._binary("ashr", other)

    def __and__(self, other: Operand) -> "Value":
        return self._binary("and", other)

    def __or__(self, other: Operand) -> "Value":
        return self._binary("or", other)

    def __xor__(self, other: Operand) -> "Value":
        return self._binary("xor", other)

    __radd__, __rmul__ = __add__, __mul__

    def __lt__(self, other: Operand) -> "Value":
        return self.compare("<", other)

    def __gt__(self, other: Operand) -> "Value":
        return self.compare(">", other)

    def __bool__(self) -> bool:
        raise TypeError("a register has no truth value while code is emitted; use Function.when")

    def compare(self, relation: str, other: Operand) -> "Value":
        (a, b), (of_integers, of_floats) = self._match(other), RELATIONS[relation]
        test = f"fcmp {of_floats}" if self.type.is_float else f"icmp {of_integers}"
        return self._new(type_of("bool", a.lanes), f"{test} {a}, {b.name}")

    def select(self, chosen: "Value", otherwise: Operand) -> "Value":
        """`chosen` where this comparison holds."""
        a, b = chosen._match(otherwise)
        return self._new(a.type, f"select {self}, {a}, {b}")

    def compress(self, chosen: "Value") -> "Value":
        """The lanes of `chosen` where this comparison holds, then zeros."""
        name = f"llvm.experimental.vector.compress.{chosen.type.suffix}"
        return call(self.builder, name, chosen.type, chosen, self, chosen.like(0))

    def mask(self) -> "Value":
        """A bit for each lane where this comparison holds."""
        kind = sized_type(False, self.lanes or 1, None)
        return self._new(kind, f"bitcast {self} to {kind.text}").to("int64", signed=False)

    def count(self) -> "Value":
        return self.mask().overloaded("llvm.ctpop")

    def clip(self, low: "Operand | None", high: "Operand | None", signed: bool = True) -> "Value":
        result = self
        for bound, relation, name in ((low, ">", "max"), (high, "<", "min")):
            if bound is not None and self.type.is_float:
                result = result.compare(relation, bound).select(result, bound)
            elif bound is not None:
                result = result.overloaded(f"llvm.{'s' if signed else 'u'}{name}", bound)
        return result

    def to(self, dtype: str, signed: bool = True) -> "Value":
        """Convert each lane. `signed` says how to widen; narrowing keeps the low bits."""
        kind = type_of(dtype, self.lanes)
        if kind is self.type:
            return self
        if kind.is_float or self.type.is_float:
            cast = "sitofp" if kind.is_float else "fptosi"
        else:
            cast = "trunc" if kind.lane_bits < self.type.lane_bits else "sext" if signed else "zext"
        return self._new(kind, f"{cast} {self} to {kind.text}")

    def view(self, dtype: str) -> "Value":
        """The same bits as a vector of another type."""
        kind = type_of(dtype, self.bits // type_of(dtype).lane_bits)
        return self if kind is self.type else self._new(kind, f"bitcast {self} to {kind.text}")

    def like(self, number: float) -> "Value":
        return Value(self.builder, self.type, constant(self.type, number))

    def opaque(self) -> "Value":
        """The same bits, which LLVM then takes as given and does not fold into their uses."""
        return self.view("float32").overloaded("llvm.arithmetic.fence").view(self.dtype)

    def listing(self, numbers: Iterable[int]) -> "Value":
        """A constant of this type, lane by lane."""
        return Value(self.builder, self.type, listing(self.dtype, tuple(numbers)))

    def splat(self, lanes: int) -> "Value":
        return self.view(self.dtype).pick([0] * lanes)

    def pick(self, lanes: Iterable[int], following: "Value | None" = None) -> "Value":
        """Lanes by number. Those past this vector's come from `following`, or are zero."""
        second, order = self.like(0) if following is None else following, tuple(lanes)
        mask = f"{type_of('int32', len(order))} {listing('int32', order)}"
        return self._new(type_of(self.dtype, len(order)), f"shufflevector {self}, {second}, {mask}")

    def lane(self, number: int) -> "Value":
        return self._new(type_of(self.dtype), f"extractelement {self}, i32 {number}")

    def with_lane(self, number: int, scalar: "Value") -> "Value":
        return self._new(self.type, f"insertelement {self}, {scalar}, i32 {number}")

    def part(self, first: int, count: int) -> "Value":
        return self if count == self.lanes else self.pick(range(first, first + count))

    def reduce(self, operation: str) -> "Value":
        """One scalar from all lanes, by `add`, `smax` or `fmax`."""
        name = f"llvm.vector.reduce.{operation}.{self.type.suffix}"
        return call(self.builder, name, type_of(self.dtype), self)

    def overloaded(self, name: str, *others: Operand) -> "Value":
        """An intrinsic whose operands and result all have one type."""
        first = self._match(others[0])[0] if others else self
        rest = [first._match(other)[1] for other in others]
        return call(self.builder, f"{name}.{first.type.suffix}", first.type, first, *rest)

    def _lacks_division(self, divisor: Operand) -> bool:
        is_shift = isinstance(divisor, int) and divisor.bit_count() == 1
        return self.dtype == "int64" and has_short_addresses(self.builder) and not is_shift

    def _new(self, kind: Type, instruction: str) -> "Value":
        return Value(self.builder, kind, self.builder.compute(instruction))

    def _match(self, other: Operand) -> tuple["Value", "Value"]:
        if not isinstance(other, Value):
            return self, self.like(other)
        if self.lanes and not other.lanes:
            return self, other.splat(self.lanes)
        if other.lanes and not self.lanes:
            return self.splat(other.lanes), other
        return self, other

    def _binary(self, name: str, other: Operand) -> "Value":
        a, b = self._match(other)
        return self._new(a.type, f"{'f' * a.type.is_float}{name} {a}, {b.name}")


@dataclass(eq=False, slots=True)
class Congruent(Value):
    """A number of which only the remainder by `period` is known while code is emitted."""

    period: int
    remainder: int

    def __mod__(self, other: Operand) -> Any:
        assert isinstance(other, int)
        assert self.period % other == 0
        return self.remainder % other


# A number that is known while code is emitted, or only when it runs.
type Index = int | Value


def least(a: Index, b: Index) -> Index:
    if isinstance(a, Value):
        return a.clip(None, b)
    return b.clip(None, a) if isinstance(b, Value) else min(a, b)


def most(a: Index, b: Index) -> Index:
    if isinstance(a, Value):
        return a.clip(b, None)
    return b.clip(a, None) if isinstance(b, Value) else max(a, b)


def join(parts: Sequence[Value]) -> Value:
    """Vectors of one type, end to end."""
    if len(parts) == 1:
        return parts[0]
    half = (len(parts) + 1) // 2
    first, second = join(parts[:half]), join(parts[half:])
    assert first.lanes
    assert second.lanes
    return first.pick(range(first.lanes + second.lanes), second.part(0, first.lanes))


def interleaved(parts: Sequence[Value]) -> Value:
    """Vectors of one type: the first lane of each, then the second of each, and so on."""
    lanes = parts[0].lanes or 0
    return join(parts).pick(n * lanes + lane for lane in range(lanes) for n in range(len(parts)))


def _as_word(number: Index) -> str:
    return str(number) if isinstance(number, Value) else f"i64 {number}"


@dataclass(eq=False, slots=True)
class Pointer:
    """An address. Offsets are in bytes, and nothing is assumed to be aligned."""

    builder: Builder
    name: str
    type: ClassVar[str] = "ptr"

    def __str__(self) -> str:
        return f"ptr {self.name}"

    def __add__(self, offset: Index) -> "Pointer":
        if offset == 0:
            return self
        index = _as_word(offset)
        return Pointer(self.builder, self.builder.compute(f"getelementptr i8, {self}, {index}"))

    def where(self, condition: Value, otherwise: "Pointer") -> "Pointer":
        """Chosen as integers, so that LLVM makes no branch of it."""
        mine, other = (self._word(f"ptrtoint {each} to i64") for each in (self, otherwise))
        chosen = condition.select(mine, other)
        return Pointer(self.builder, self.builder.compute(f"inttoptr {chosen} to ptr"))

    def load(self, dtype: str, lanes: int | None = None) -> Value:
        kind = type_of(dtype, lanes)
        return Value(self.builder, kind, self.builder.compute(f"load {kind}, {self}, align 1"))

    def entries(self, first: Index, dtype: str, lanes: int | None = None) -> Value:
        """Of a table of this type, from entry `first` on."""
        return (self + first * np.dtype(dtype).itemsize).load(dtype, lanes)

    def load_as(self, wide: str, dtype: str, lanes: int) -> Value:
        """Load integers of `dtype`, and widen them."""
        return self.load(dtype, lanes).to(wide, signed=np.dtype(dtype).kind == "i")

    def gather(self, index: Value) -> Value:
        """For each lane, this table's entry at its index. Entries are as wide as the index."""
        result = index.like(0)
        for n in range(index.lanes or 0):
            result = result.with_lane(n, self.entries(index.lane(n).to("int64"), index.dtype))
        return result

    def follow(self) -> "Pointer":
        """The address that is stored here."""
        return Pointer(self.builder, self.builder.compute(f"load ptr, {self}, align 1"))

    def store(self, value: "Value | Pointer") -> None:
        self.builder.do(f"store {value}, {self}, align 1")

    def prefetch(self, is_due: bool = False) -> None:
        """Start reading a line into the second-level cache, or the first. This never faults."""
        self._prefetch(writes=0, nearness=2 + is_due)

    def prefetch_to_write(self) -> None:
        """Start taking a line from the other cores."""
        self._prefetch(writes=1, nearness=3)

    def _prefetch(self, writes: int, nearness: int) -> None:
        options = (Value(self.builder, type_of("int32"), str(n)) for n in (writes, nearness, 1))
        call_void(self.builder, "llvm.prefetch.p0", self, *options)

    def observe(self) -> Value:
        """The int64 here, and with it all that its publisher wrote before."""
        return self._word(f"load atomic i64, {self} acquire, align 8")

    def publish(self, number: Index) -> None:
        self.builder.do(f"store atomic {_as_word(number)}, {self} release, align 8")

    def draw_number(self, step: Index = 1) -> Value:
        """The int64 here, which then moves on by `step`. No two threads draw the same."""
        return self._word(f"atomicrmw add {self}, {_as_word(step)} monotonic")

    def claim(self, expected: int, replacement: int) -> Value:
        """Whether the int64 here was as expected, so that this thread alone replaced it."""
        swap = self.builder.compute(
            f"cmpxchg {self}, i64 {expected}, i64 {replacement} acquire acquire"
        )
        outcome = self.builder.compute(f"extractvalue {{i64, i1}} {swap}, 1")
        return Value(self.builder, type_of("bool"), outcome)

    def _word(self, instruction: str) -> Value:
        return Value(self.builder, type_of("int64"), self.builder.compute(instruction))
