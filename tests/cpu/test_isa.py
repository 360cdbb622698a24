import ctypes

import numpy as np
import pytest

from bittrue import Error
from bittrue.arith.codes import code_range
from bittrue.cpu import ISAS, choose_isa, host_isas
from bittrue.cpu.host import host_machine
from bittrue.cpu.isa import instruction
from bittrue.cpu.kernels.kernel import emit_module
from bittrue.cpu.llvm import Function, Module
from bittrue.cpu.llvm.compiler import assembly, compile_object
from bittrue.cpu.llvm.library import Library
from bittrue.cpu.plan.memory import Constants
from bittrue.cpu.plan.steps import make_plan
from tests.cpu.harness import PADDED
from tests.random_graphs import Builder, extreme

OWNERS = {256: "avx2", 512: "avx512vnni"}
EXTENSIONS = {instruction.DOT_BYTES.intrinsics[256]: "avxvnni"}
FORMS = [
    pytest.param(each, bits, id=name)
    for each in vars(instruction).values()
    if isinstance(each, instruction.Instruction)
    for bits, name in each.intrinsics.items()
]


@pytest.mark.parametrize(("subject", "bits"), FORMS)
def test_each_twin_equals_its_instruction(subject, bits):
    owner = EXTENSIONS.get(subject.intrinsics[bits], OWNERS[bits])
    if owner not in host_isas():
        pytest.skip(f"this CPU lacks {owner}")
    module, size = Module(), bits // 8
    with Function(module, "both", pointers=len(subject.operands) + 1) as f:
        *sources, target = f.pointers
        operands = [
            p.load(t, size // np.dtype(t).itemsize)
            for p, t in zip(sources, subject.operands, strict=True)
        ]
        target.store(subject.native(*operands))
        (target + size).store(subject.twin(*operands))
    library = Library(compile_object(module, ISAS[owner].machine), "both")
    both = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(f.pointers))(library.addresses["both"])
    rng, results = np.random.default_rng(0), np.zeros((2, size), np.uint8)
    for narrow in np.arange(200) % 2:
        ranges = [
            (-300, 300) if narrow and t[-1] != "8" else code_range(t) for t in subject.operands
        ]
        arrays = [
            extreme(rng, *limits, size, t)
            for limits, t in zip(ranges, subject.operands, strict=True)
        ]
        both(*(array.ctypes.data for array in (*arrays, results)))
        assert results[0].any()
        np.testing.assert_array_equal(results[0], results[1])


@pytest.mark.parametrize(
    ("name", "wanted", "banned"),
    [
        ("amx", ["ldtilecfg", "tileloadd", "tdpbusd", "tilestored", "tilerelease"], ["vpdpbusd"]),
        ("avx512vnni", ["vpdpbusd"], ["vpmaddubsw", "tmm"]),
        ("avxvnni", ["{vex}\tvpdpbusd"], ["vpmaddubsw", "zmm", "ymm16", "%k1"]),
        ("avx2", ["vpmaddwd"], ["vpmaddubsw", "vpdp", "zmm"]),
    ],
)
def test_each_isa_compiles_to_its_own_instructions(name, wanted, banned):
    b, isa = Builder(0), ISAS[name]
    graph = b.graph(b.convolution(b.input((1, 64, 8, 8), "uint8"), PADDED, 64))
    plan = make_plan(graph, graph.bind([(1, 64, 8, 8)]), isa, 1, Constants())
    text = "".join(assembly(emit_module(step.template, isa), isa.machine) for step in plan.steps)
    assert not [each for each in wanted if each not in text]
    assert not [each for each in banned if each in text]


def test_the_default_is_the_best_and_an_unknown_name_is_refused():
    assert choose_isa(None).name == host_isas()[0]
    with pytest.raises(Error, match=r"isa cannot be 'sse9'.*portable"):
        choose_isa("sse9")


def test_an_isa_that_the_cpu_lacks_is_refused(monkeypatch):
    monkeypatch.setattr("bittrue.cpu.isa.host", host_machine)
    with pytest.raises(Error, match="this CPU lacks avx2; it runs portable"):
        choose_isa("avx2")
