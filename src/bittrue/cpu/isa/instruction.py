"""Machine instructions, each beside a twin in plain IR that defines it."""

from collections.abc import Callable
from dataclasses import dataclass

from bittrue.arith.winograd import shrink
from bittrue.cpu.llvm import Value, join
from bittrue.cpu.llvm.function import define_formula
from bittrue.cpu.llvm.text import Type, type_of
from bittrue.cpu.llvm.values import call


@dataclass(frozen=True)
class Instruction:
    intrinsics: dict[int, str]  # by the register's bits
    operands: tuple[str, ...]
    result: str
    twin: Callable[..., Value]

    def native(self, *operands: Value) -> Value:
        first = operands[0]
        return call(first.builder, self.intrinsics[first.bits], self._type(first.bits), *operands)

    def called_twin(self, *operands: Value) -> Value:
        """The twin as a function of its module, so that it is compiled once for all its uses."""
        builder, bits = operands[0].builder, operands[0].bits
        name, kind = f"twin.{max(self.intrinsics.values())}.{bits}", self._type(bits)
        if name not in builder.module.globals:
            define_formula(builder.module, name, kind, [o.type for o in operands], self.twin)
        return call(builder, name, kind, *operands)

    def _type(self, bits: int) -> Type:
        return type_of(self.result, bits // type_of(self.result).lane_bits)


def sum_groups(vector: Value, size: int) -> Value:
    """The sum of each `size` adjacent lanes."""
    first, *rest = (vector.pick(range(n, vector.lanes or 0, size)) for n in range(size))
    return sum(rest, first)


def _dot_bytes(sums: Value, unsigned: Value, signed: Value) -> Value:
    return sums + sum_groups(unsigned.to("int32", signed=False) * signed.to("int32"), 4)


def _dot_pairs(unsigned: Value, signed: Value) -> Value:
    products = unsigned.to("int32", signed=False) * signed.to("int32")
    return sum_groups(products, 2).clip(-(2**15), 2**15 - 1).to("int16")


def _dot_words(a: Value, b: Value) -> Value:
    return sum_groups(a.to("int32") * b.to("int32"), 2)


def multiply_high(a: Value, b: Value) -> Value:
    product: Value = shrink(a.to("int32"), b.to("int32"))
    return product.to("int16")


def _pack(narrow: str, low: int, high: int) -> Callable[[Value, Value], Value]:
    """Saturate and narrow two vectors, which alternate in each 128 bits of the result."""

    def twin(a: Value, b: Value) -> Value:
        lanes, group = a.lanes or 0, 64 // type_of(narrow).lane_bits
        starts = (first + side for first in range(0, lanes, group) for side in (0, lanes))
        order = [start + lane for start in starts for lane in range(group)]
        return join([a, b]).clip(low, high).to(narrow).pick(order)

    return twin


def _permute(table: Value, index: Value) -> Value:
    """Each lane takes the entry that its index's low bits name."""
    size, result = table.lanes or 0, index.like(0)
    for entry in range(size):
        result = (
            (index & (size - 1))
            .compare("==", entry)
            .select(table.pick([entry] * (index.lanes or 0)), result)
        )
    return result


def _shuffle_bytes(table: Value, index: Value) -> Value:
    """Each byte takes the one of its own 16 that its index names, or zero if that is negative."""
    lanes, result = range(table.lanes or 0), index.like(0)
    for entry in range(16):
        chosen = table.pick(lane // 16 * 16 + entry for lane in lanes)
        result = (index & -113).compare("==", entry).select(chosen, result)
    return result


SHUFFLE_BYTES = Instruction(
    {256: "llvm.x86.avx2.pshuf.b", 512: "llvm.x86.avx512.pshuf.b.512"},
    ("int8", "int8"),
    "int8",
    _shuffle_bytes,
)
PERMUTE = Instruction({256: "llvm.x86.avx2.permd"}, ("int32", "int32"), "int32", _permute)
PERMUTE_WORDS = Instruction(
    {512: "llvm.x86.avx512.permvar.hi.512"}, ("int16", "int16"), "int16", _permute
)
PERMUTE_TWO = Instruction(
    {512: "llvm.x86.avx512.vpermi2var.d.512"},
    ("int32", "int32", "int32"),
    "int32",
    lambda low, index, high: _permute(join([low, high]), index),
)
DOT_BYTES = Instruction(
    {256: "llvm.x86.avx512.vpdpbusd.256", 512: "llvm.x86.avx512.vpdpbusd.512"},
    ("int32", "uint8", "int8"),
    "int32",
    _dot_bytes,
)
DOT_PAIRS = Instruction({256: "llvm.x86.avx2.pmadd.ub.sw"}, ("uint8", "int8"), "int16", _dot_pairs)
DOT_WORDS = Instruction(
    {256: "llvm.x86.avx2.pmadd.wd", 512: "llvm.x86.avx512.pmaddw.d.512"},
    ("int16", "int16"),
    "int32",
    _dot_words,
)
MULTIPLY_HIGH = Instruction(
    {256: "llvm.x86.avx2.pmul.hr.sw", 512: "llvm.x86.avx512.pmul.hr.sw.512"},
    ("int16", "int16"),
    "int16",
    multiply_high,
)
PACK_WORDS = Instruction(
    {256: "llvm.x86.avx2.packssdw", 512: "llvm.x86.avx512.packssdw.512"},
    ("int32", "int32"),
    "int16",
    _pack("int16", -(2**15), 2**15 - 1),
)
PACK_BYTES = Instruction(
    {256: "llvm.x86.avx2.packuswb", 512: "llvm.x86.avx512.packuswb.512"},
    ("int16", "int16"),
    "uint8",
    _pack("uint8", 0, 255),
)
