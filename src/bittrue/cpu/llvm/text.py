"""LLVM's types, modules and blocks, kept as the text that its parser reads.

`llvmlite.ir` ends in the same text, but takes as long to get there as LLVM takes to compile it.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np


@dataclass(frozen=True, eq=False)
class Type:
    """There is one of each, from `type_of`."""

    dtype: str  # a float or a signed integer type
    lanes: int | None
    lane_bits: int
    text: str
    suffix: str  # in the name of an intrinsic

    def __str__(self) -> str:
        return self.text

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith("float")


@cache
def type_of(dtype: str, lanes: int | None = None) -> Type:
    """The type for a NumPy type's name: a vector, or without `lanes` a scalar."""
    bits = 1 if dtype == "bool" else 8 * np.dtype(dtype).itemsize
    return sized_type(dtype.startswith("float"), bits, lanes)


@cache
def sized_type(is_float: bool, bits: int, lanes: int | None) -> Type:
    dtype, suffix = (f"float{bits}", f"f{bits}") if is_float else (f"int{bits}", f"i{bits}")
    text = {"f32": "float", "f64": "double"}.get(suffix, suffix)
    if lanes is not None:
        text, suffix = f"<{lanes} x {text}>", f"v{lanes}{suffix}"
    return Type(dtype, lanes, bits, text, suffix)


@lru_cache(4096)
def constant(kind: Type, number: float) -> str:
    """The same number in every lane."""
    if kind.lanes is not None:
        return f"splat ({type_of(kind.dtype)} {constant(type_of(kind.dtype), number)})"
    if kind.is_float:  # written as the bits of a double
        return "0x" + struct.pack(">d", np.dtype(kind.dtype).type(number)).hex()
    return str(int(number))


@lru_cache(4096)
def listing(dtype: str, numbers: tuple[int, ...]) -> str:
    """A vector of integers, lane by lane."""
    element = type_of(dtype).text
    return "<" + ", ".join(f"{element} {number}" for number in numbers) + ">"


@dataclass
class Block:
    label: str
    lines: list[str] = field(default_factory=list)


class Module:
    def __init__(self, triple: str = "") -> None:
        self.triple = triple
        self.globals: dict[str, str | Builder] = {}  # declarations, constants and functions

    def __str__(self) -> str:
        return "\n".join(map(str, self.globals.values()))


class Builder:
    """A function's body. Instructions go to the end of `block`."""

    def __init__(
        self, module: Module, name: str, result: Type | None, types: Iterable[str], internal: bool
    ) -> None:
        self.module, self._names = module, 0
        self.arguments = [(kind, self.new_name()) for kind in types]
        listed = ", ".join(map(" ".join, self.arguments))
        self._head = f"define {'internal ' * internal}{result or 'void'} @{name}({listed}) nounwind"
        self.blocks: list[Block] = []
        self.block = self.new_block()
        module.globals[name] = self

    def new_name(self) -> str:
        self._names += 1
        return f"%v{self._names}"

    def new_block(self) -> Block:
        self.blocks.append(Block(self.new_name()))
        return self.blocks[-1]

    def compute(self, instruction: str) -> str:
        """Add an instruction, and give its result's name."""
        name = self.new_name()
        self.block.lines.append(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        """Add an instruction that has no result."""
        self.block.lines.append(instruction)

    def jump(self, target: Block) -> None:
        self.do(f"br label {target.label}")

    def branch(self, condition: str, if_true: Block, if_false: Block) -> None:
        self.do(f"br i1 {condition}, label {if_true.label}, label {if_false.label}")

    def __str__(self) -> str:
        blocks = ("\n".join([f"{block.label[1:]}:", *block.lines]) for block in self.blocks)
        return "\n".join([f"{self._head} {{", *blocks, "}"])
