"""Numbers and addresses in registers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import TypeAlias

import numpy as np
from llvmlite import ir

POINTER = ir.PointerType()
BYTE, INT32, INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
FLOAT = ir.FloatType()
DIVIDE = "divide"  # see `division`

Operand: TypeAlias = "Value | int | float"


@cache
def type_of(dtype: str, lanes: int | None = None) -> ir.Type:
    """The LLVM type for a NumPy type's name: a vector, or without `lanes` a scalar."""
    scalar = FLOAT if dtype == "float32" else ir.IntType(8 * np.dtype(dtype).itemsize)
    return scalar if lanes is None else ir.VectorType(scalar, lanes)


@lru_cache(4096)
def constant(kind: ir.Type, number: float) -> ir.Value:
    element = kind.element if isinstance(kind, ir.VectorType) else kind
    return ir.Constant(kind, float(number) if element == FLOAT else int(number))


@lru_cache(4096)
def _mask(lanes: tuple[int, ...]) -> ir.Value:
    return ir.Constant(type_of("int32", len(lanes)), list(lanes))


def has_short_addresses(builder: ir.IRBuilder) -> bool:
    return bool(builder.module.triple.startswith(("thumb", "riscv32")))


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an intrinsic, declaring it on first use."""
    if name not in builder.module.globals:
        ir.Function(builder.module, ir.FunctionType(result, [a.type for a in arguments]), name)
    return builder.call(builder.module.globals[name], arguments)


@dataclass(frozen=True, eq=False)
class Value:
    """A signed integer or a float32, scalar or vector. Integer arithmetic wraps.

    A Python number takes the other operand's type, and a scalar spreads over a vector's lanes.
    """

    builder: ir.IRBuilder
    raw: ir.Value

    @property
    def lanes(self) -> int | None:
        return self.raw.type.count if isinstance(self.raw.type, ir.VectorType) else None

    @property
    def dtype(self) -> str:
        element = self.raw.type.element if self.lanes else self.raw.type
        return "float32" if element == FLOAT else f"int{element.width}"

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
        if not self._lacks_division(other):
            return self._binary("udiv", other)
        dividend, divisor = self._match(other)
        divide = partial(call, self.builder, DIVIDE, INT64)
        if not isinstance(dividend.type, ir.VectorType):
            return self._new(divide(dividend, divisor))
        result = dividend
        for lane in (constant(INT32, n) for n in range(dividend.type.count)):
            operands = (self.builder.extract_element(side, lane) for side in (dividend, divisor))
            result = self.builder.insert_element(result, divide(*operands), lane)
        return self._new(result)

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
        return self._binary("and_", other)

    def __or__(self, other: Operand) -> "Value":
        return self._binary("or_", other)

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
        emit = self.builder.fcmp_ordered if self.dtype == "float32" else self.builder.icmp_signed
        return self._new(emit(relation, *self._match(other)))

    def select(self, chosen: "Value", otherwise: Operand) -> "Value":
        """`chosen` where this comparison holds."""
        return self._new(self.builder.select(self.raw, *chosen._match(otherwise)))

    def clip(self, low: "Operand | None", high: "Operand | None", signed: bool = True) -> "Value":
        result = self
        for bound, relation, name in ((low, ">", "max"), (high, "<", "min")):
            if bound is not None and self.dtype == "float32":
                result = result.compare(relation, bound).select(result, bound)
            elif bound is not None:
                result = result.overloaded(f"llvm.{'s' if signed else 'u'}{name}", bound)
        return result

    def to(self, dtype: str, signed: bool = True) -> "Value":
        """Convert each lane. `signed` says how to widen; narrowing keeps the low bits."""
        kind = type_of(dtype, self.lanes)
        if kind == self.raw.type:
            return self
        if dtype == "float32":
            return self._new(self.builder.sitofp(self.raw, kind))
        if self.dtype == "float32":
            return self._new(self.builder.fptosi(self.raw, kind))
        if np.dtype(dtype).itemsize < np.dtype(self.dtype).itemsize:
            return self._new(self.builder.trunc(self.raw, kind))
        return self._new((self.builder.sext if signed else self.builder.zext)(self.raw, kind))

    def view(self, dtype: str) -> "Value":
        """The same bits as a vector of another type."""
        size = (self.lanes or 1) * np.dtype(self.dtype).itemsize
        kind = type_of(dtype, size // np.dtype(dtype).itemsize)
        return self._new(self.builder.bitcast(self.raw, kind))

    def like(self, number: float) -> "Value":
        return self._new(constant(self.raw.type, number))

    def opaque(self) -> "Value":
        """The same bits, which LLVM then takes as given and does not fold into their uses."""
        return self.view("float32").overloaded("llvm.arithmetic.fence").view(self.dtype)

    def listing(self, numbers: Iterable[int]) -> "Value":
        """A constant of this type, lane by lane."""
        return self._new(ir.Constant(self.raw.type, list(numbers)))

    def splat(self, lanes: int) -> "Value":
        return self.view(self.dtype).pick([0] * lanes)

    def pick(self, lanes: Iterable[int], following: "Value | None" = None) -> "Value":
        """Lanes by number. Those past this vector's come from `following`, or are zero."""
        second = self.like(0) if following is None else following
        return self._new(self.builder.shuffle_vector(self.raw, second.raw, _mask(tuple(lanes))))

    def part(self, first: int, count: int) -> "Value":
        return self if count == self.lanes else self.pick(range(first, first + count))

    def reduce(self, operation: str) -> "Value":
        """One scalar from all lanes, by `add` or `smax`."""
        name = f"llvm.vector.reduce.{operation}.{self._suffix}"
        return self._new(call(self.builder, name, self.raw.type.element, self.raw))

    def overloaded(self, name: str, *others: Operand) -> "Value":
        """An intrinsic whose operands and result all have one type."""
        first = self._match(others[0])[0] if others else self.raw
        this = self._new(first)
        operands = [first, *(this._match(other)[1] for other in others)]
        return self._new(call(self.builder, f"{name}.{this._suffix}", first.type, *operands))

    @property
    def _suffix(self) -> str:
        element = self.dtype.replace("int", "i").replace("float", "f")
        return f"v{self.lanes}{element}" if self.lanes else element

    def _lacks_division(self, divisor: Operand) -> bool:
        is_shift = isinstance(divisor, int) and divisor.bit_count() == 1
        return self.dtype == "int64" and has_short_addresses(self.builder) and not is_shift

    def _new(self, raw: ir.Value) -> "Value":
        return Value(self.builder, raw)

    def _match(self, other: Operand) -> tuple[ir.Value, ir.Value]:
        if not isinstance(other, Value):
            return self.raw, constant(self.raw.type, other)
        if self.lanes and not other.lanes:
            return self.raw, other.splat(self.lanes).raw
        if other.lanes and not self.lanes:
            return self.splat(other.lanes).raw, other.raw
        return self.raw, other.raw

    def _binary(self, name: str, other: Operand) -> "Value":
        emit = getattr(self.builder, f"f{name}" if self.dtype == "float32" else name)
        return self._new(emit(*self._match(other)))


# A number that is known while code is emitted, or only when it runs.
Index: TypeAlias = int | Value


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


@dataclass(frozen=True, eq=False)
class Pointer:
    """An address. Offsets are in bytes, and nothing is assumed to be aligned."""

    builder: ir.IRBuilder
    raw: ir.Value

    def __add__(self, offset: Index) -> "Pointer":
        if offset == 0:
            return self
        index = offset.raw if isinstance(offset, Value) else constant(INT64, offset)
        return Pointer(self.builder, self.builder.gep(self.raw, [index], source_etype=BYTE))

    def load(self, dtype: str, lanes: int | None = None) -> Value:
        return Value(self.builder, self.builder.load(self.raw, typ=type_of(dtype, lanes), align=1))

    def load_as(self, wide: str, dtype: str, lanes: int) -> Value:
        """Load integers of `dtype`, and widen them."""
        return self.load(dtype, lanes).to(wide, signed=np.dtype(dtype).kind == "i")

    def gather(self, index: Value) -> Value:
        """For each lane, this table's entry at its index. Entries are as wide as the index."""
        result, size = index.like(0).raw, np.dtype(index.dtype).itemsize
        for lane in (constant(INT32, n) for n in range(index.lanes or 0)):
            position = Value(self.builder, self.builder.extract_element(index.raw, lane))
            entry = (self + position.to("int64") * size).load(index.dtype)
            result = self.builder.insert_element(result, entry.raw, lane)
        return Value(self.builder, result)

    def follow(self) -> "Pointer":
        """The address that is stored here."""
        return Pointer(self.builder, self.builder.load(self.raw, typ=POINTER, align=1))

    def store(self, value: "Value | Pointer") -> None:
        self.builder.store(value.raw, self.raw, align=1)

    def prefetch(self) -> None:
        """Start reading a line into the second-level cache. This never faults."""
        read, second_level, data = (constant(INT32, number) for number in (0, 2, 1))
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), self.raw, read, second_level, data)
