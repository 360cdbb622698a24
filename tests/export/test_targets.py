import re
from functools import cache

import numpy as np
import pytest

import bittrue
from bittrue import graph as g
from bittrue.cpu.export import TARGETS
from tests.every_operator import every_operator
from tests.export.toolchain import (
    EMULATORS,
    assert_reference_bytes,
    output_of,
    require_target,
    require_tools,
    write_export,
)
from tests.onnx_models import Builder

MICROCONTROLLERS = ("cortex-m4", "riscv32")
LARGEST_STACK = 8192


@cache
def resnet18():
    """The whole architecture at its usual size, with random weights."""
    net = Builder()
    x = net.op("Relu", net.conv(net.input("x", [1, 3, 224, 224]), 3, 64, (7, 7), strides=[2, 2]))
    x, width = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for outputs in (64, 64, 128, 128, 256, 256, 512, 512):
        strides = [outputs // width] * 2
        y = net.conv(net.op("Relu", net.conv(x, width, outputs, strides=strides)), outputs, outputs)
        skip = x if outputs == width else net.conv(x, width, outputs, (1, 1), strides=strides)
        x, width = net.op("Relu", net.op("Add", y, skip)), outputs
    model = net.model(net.dense(net.op("Flatten", net.op("GlobalAveragePool", x)), 512, 1000))
    samples = np.random.default_rng(0).standard_normal((2, 3, 224, 224), np.float32)
    options = {"winograd": "F2", "weight_rounding": "nearest", "keep": {"Conv1?": "direct"}}
    integer_model = bittrue.quantize(model, samples, **options)
    return integer_model.graph, np.random.default_rng(1).integers(
        60, 200, (1, 3, 224, 224), np.uint8
    )


def test_the_graphs_cover_every_integer_operator():
    kinds = {type(layer).__name__ for layer in every_operator(0)[0].operators}
    assert kinds == g.OPERATORS.keys() - {"FloatSegment"}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("target", EMULATORS)
def test_every_operator_gives_the_reference_bytes(target, seed, tmp_path):
    require_target(target)
    stack = assert_reference_bytes(*every_operator(seed), target, tmp_path)
    assert 256 < stack <= LARGEST_STACK


@pytest.mark.parametrize("target", EMULATORS)
def test_a_whole_resnet18_gives_the_reference_bytes(target, tmp_path):
    require_target(target)
    assert assert_reference_bytes(*resnet18(), target, tmp_path) <= LARGEST_STACK


@pytest.mark.parametrize("target", ["arm64-macos", *MICROCONTROLLERS])
def test_an_object_needs_no_symbol_and_a_microcontroller_no_float(target, tmp_path):
    require_tools("llvm-nm", "llvm-objdump")
    graph, codes = every_operator(1)
    write_export(graph, codes.shape, target, tmp_path)
    symbols = output_of("llvm-nm", "--extern-only", tmp_path / "model.o").decode()
    assert re.fullmatch(r"0*[0-9a-f]+ T _?model_run\n", symbols)
    machine = TARGETS[target].machine
    options = f"--triple={machine.triple}", f"--mattr=+{machine.features[-1]}", "--no-show-raw-insn"
    listing = output_of("llvm-objdump", "-d", *options, tmp_path / "model.o")
    mnemonics = set(re.findall(r"^ *[0-9a-f]+:[^\t]*\t(\S{3,})", listing.decode(), re.MULTILINE))
    if target == "arm64-macos":
        assert any(name.startswith("sdot") for name in mnemonics)
    else:
        assert "mul" in mnemonics
        assert not [name for name in mnemonics if name[0] in "vf<"]  # VFP, F, or unknown
