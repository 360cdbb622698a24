"""Functions and their control flow. A `for` over a loop runs its body once, to emit it."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

from bittrue.cpu.llvm.text import Builder, Module, Type, constant, type_of
from bittrue.cpu.llvm.values import Index, Pointer, Value, call, has_short_addresses


class Function:
    """A function of `pointers` addresses and then `integers` int64s. It has no result."""

    def __init__(
        self, module: Module, name: str, pointers: int, integers: int = 0, internal: bool = False
    ) -> None:
        types = ["ptr"] * pointers + ["i64"] * integers
        self.builder = builder = Builder(module, name, None, types, internal)
        self.address = Pointer(builder, f"@{name}")
        names = [name for _, name in builder.arguments]
        self.pointers = [Pointer(builder, name) for name in names[:pointers]]
        self.integers = [Value(builder, type_of("int64"), name) for name in names[pointers:]]
        self._spare: dict[int, Pointer] = {}  # by size

    def __enter__(self) -> "Function":
        return self

    def __exit__(self, *_: object) -> None:
        self.builder.do("ret void")

    def constant(self, number: float, dtype: str = "int64", lanes: int | None = None) -> Value:
        kind = type_of(dtype, lanes)
        return Value(self.builder, kind, constant(kind, number))

    def value(self, index: Index) -> Value:
        return index if isinstance(index, Value) else self.constant(index)

    def local(self, size: int) -> Pointer:
        """Bytes on the stack."""
        return local(self.builder, size)

    def loop(
        self, stop: Index, carried: list[Value] | None = None, start: Index = 0
    ) -> Iterator[Index]:
        """Count from `start` up to `stop`. The body updates `carried` in place."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= 1:
            yield from range(start, stop)
            return
        counter = "int32" if has_short_addresses(self.builder) else "int64"
        first, limit = (self.value(end).to(counter) for end in (start, stop))
        for index in self._cycle(first, lambda n: n < limit, lambda n: n + 1, carried or []):
            yield index.to("int64")

    def _cycle(
        self,
        first: Value,
        holds: Callable[[Value], Value],
        advance: Callable[[Value], Value],
        carried: list[Value],
    ) -> Iterator[Value]:
        builder, firsts = self.builder, [first, *carried]
        before, test, body, after = builder.block, *(builder.new_block() for _ in "abc")
        builder.jump(test)
        builder.block = test
        phis = [Value(builder, each.type, builder.new_name()) for each in firsts]
        state, *carried[:] = phis
        builder.branch(holds(state).name, body, after)
        builder.block = body
        yield state
        test.lines[:0] = [
            f"{phi.name} = phi {phi.type} [{each.name}, {before.label}], "
            f"[{following.name}, {builder.block.label}]"
            for phi, each, following in zip(phis, firsts, [advance(state), *carried], strict=True)
        ]
        builder.jump(test)
        builder.block = after
        carried[:] = phis[1:]

    def blocks(
        self, total: int, size: int, carried: list[Value] | None = None
    ) -> Iterator[tuple[Index, int]]:
        """Cover `total` in (first, count) blocks: a loop over the whole ones, then the rest."""
        for block in self.loop(total // size, carried):
            yield block * size, size
        if total % size:
            yield total - total % size, total % size

    def set_bits(self, mask: Value, carried: list[Value]) -> Iterator[Value]:
        """The place of each, from the lowest on."""
        for left in self._cycle(mask, lambda m: m.compare("!=", 0), lambda m: m & m - 1, carried):
            yield call(self.builder, "llvm.cttz.i64", left.type, left, self.constant(1, "bool"))

    def when(self, condition: Value | bool) -> Iterator[None]:
        """A body that runs if the condition holds."""
        if isinstance(condition, Value):
            builder = self.builder
            body, after = builder.new_block(), builder.new_block()
            builder.branch(condition.name, body, after)
            builder.block = body
            yield
            builder.jump(after)
            builder.block = after
        elif condition:
            yield

    def store_if(self, conditions: Sequence[Value | bool], target: Pointer, value: Value) -> None:
        """Or else to spare bytes. LLVM would move work down into a branch, and spill for it."""
        tests = [test for test in conditions if isinstance(test, Value)]
        if any(test is False for test in conditions):
            return
        if tests:
            size = value.bits // 8
            if size not in self._spare:
                self._spare[size] = self.local(size)
            target = target.where(reduce(operator.and_, tests), self._spare[size])
        target.store(value)

    def repeat(self, state: Pointer) -> Iterator[None]:
        """A body that runs once, and again while the int64 at `state` is positive."""
        builder = self.builder
        body, after = builder.new_block(), builder.new_block()
        builder.jump(body)
        builder.block = body
        yield
        builder.branch((state.load("int64") > 0).name, body, after)
        builder.block = after

    def call(self, target: "Function | Pointer", arguments: Sequence[Pointer | Index]) -> None:
        callee = target if isinstance(target, Pointer) else target.address
        listed = ", ".join(str(a if isinstance(a, Pointer) else self.value(a)) for a in arguments)
        self.builder.do(f"call void {callee.name}({listed})")


def local(builder: Builder, size: int) -> Pointer:
    name, words = builder.new_name(), -(-size // 8)
    builder.blocks[0].lines.insert(0, f"{name} = alloca i64, i32 {words}")
    return Pointer(builder, name)


def define_formula(
    module: Module, name: str, result: Type, types: Sequence[Type], body: Callable[..., Value]
) -> None:
    """A function of this module alone, from values to a value."""
    builder = Builder(module, name, result, map(str, types), internal=True)
    arguments = zip(types, builder.arguments, strict=True)
    builder.do(f"ret {body(*(Value(builder, kind, name) for kind, (_, name) in arguments))}")
