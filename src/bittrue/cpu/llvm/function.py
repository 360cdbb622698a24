"""Functions and their control flow. A `for` over a loop runs its body once, to emit it."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from llvmlite import ir

from bittrue.cpu.llvm.values import (
    INT64,
    POINTER,
    Index,
    Pointer,
    Value,
    constant,
    has_short_addresses,
    type_of,
)

Module: TypeAlias = ir.Module


class Function:
    """A function with no result, of `pointers` addresses and then `integers` int64s."""

    def __init__(
        self, module: Module, name: str, pointers: int, integers: int = 0, internal: bool = False
    ) -> None:
        signature = ir.FunctionType(ir.VoidType(), [POINTER] * pointers + [INT64] * integers)
        self.raw = ir.Function(module, signature, name)
        self.raw.linkage = "internal" if internal else ""
        self.raw.attributes.add("nounwind")
        self.builder = ir.IRBuilder(self.raw.append_basic_block())
        self.pointers = [Pointer(self.builder, arg) for arg in self.raw.args[:pointers]]
        self.integers = [Value(self.builder, arg) for arg in self.raw.args[pointers:]]

    def __enter__(self) -> "Function":
        return self

    def __exit__(self, *_: object) -> None:
        self.builder.ret_void()

    def constant(self, number: float, dtype: str = "int64", lanes: int | None = None) -> Value:
        return Value(self.builder, constant(type_of(dtype, lanes), number))

    def value(self, index: Index) -> Value:
        return index if isinstance(index, Value) else self.constant(index)

    def local(self, size: int) -> Pointer:
        """Bytes on the stack."""
        with self.builder.goto_entry_block():
            space = self.builder.alloca(type_of("int64"), -(-size // 8))
        space.type = POINTER
        return Pointer(self.builder, space)

    def loop(
        self, stop: Index, carried: list[Value] | None = None, start: Index = 0
    ) -> Iterator[Index]:
        """Count from `start` up to `stop`. The body updates `carried` in place."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= 1:
            yield from range(start, stop)
            return
        builder, values = self.builder, [] if carried is None else carried
        before, test, body, after = builder.block, *(self.raw.append_basic_block() for _ in "abc")
        counter = "int32" if has_short_addresses(builder) else "int64"
        firsts, limit = [self.value(start).to(counter), *values], self.value(stop).to(counter)
        builder.branch(test)
        builder.position_at_end(test)
        phis = [Value(builder, builder.phi(first.raw.type)) for first in firsts]
        index, *values[:] = phis
        builder.cbranch((index < limit).raw, body, after)
        builder.position_at_end(body)
        yield index.to("int64")
        for phi, first, following in zip(phis, firsts, [index + 1, *values], strict=True):
            phi.raw.add_incoming(first.raw, before)
            phi.raw.add_incoming(following.raw, builder.block)
        builder.branch(test)
        builder.position_at_end(after)
        values[:] = phis[1:]

    def blocks(
        self, total: int, size: int, carried: list[Value] | None = None
    ) -> Iterator[tuple[Index, int]]:
        """Cover `total` in (first, count) blocks: a loop over the whole ones, then the rest."""
        for block in self.loop(total // size, carried):
            yield block * size, size
        if total % size:
            yield total - total % size, total % size

    def when(self, condition: Value | bool) -> Iterator[None]:
        """A body that runs if the condition holds."""
        if isinstance(condition, Value):
            with self.builder.if_then(condition.raw):
                yield
        elif condition:
            yield

    def repeat(self, state: Pointer) -> Iterator[None]:
        """A body that runs once, and again while the int64 at `state` is positive."""
        body, after = self.raw.append_basic_block(), self.raw.append_basic_block()
        self.builder.branch(body)
        self.builder.position_at_end(body)
        yield
        self.builder.cbranch((state.load("int64") > 0).raw, body, after)
        self.builder.position_at_end(after)

    def call(self, target: "Function | Pointer", arguments: Sequence[Pointer | Index]) -> None:
        raws: list[Any] = [
            a.raw if isinstance(a, Pointer) else self.value(a).raw for a in arguments
        ]
        callee = target.raw
        if isinstance(target, Pointer):
            signature = ir.FunctionType(ir.VoidType(), [raw.type for raw in raws])
            callee = self.builder.inttoptr(
                self.builder.ptrtoint(callee, INT64), signature.as_pointer()
            )
        self.builder.call(callee, raws)
