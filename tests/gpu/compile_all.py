"""Compile every launch of the test graphs for a GPU that need not be there, and print findings."""

import json
import re
import sys
from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget

from bittrue.gpu import executor, tuning
from bittrue.gpu.plan import launch_all, tiles
from tests.cpu.harness import PADDED
from tests.cpu.test_random_graphs import batch_for
from tests.every_operator import every_operator
from tests.random_graphs import Builder
from tests.random_layers import random_mobile_graph

absent_gpu = SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", int(sys.argv[1]), 32),
)
triton.runtime.driver.set_active(absent_gpu)
found = defaultdict(list)


def note(launch):
    asm = tuning._compile(launch, tuning._safe(launch, launch.tiles[-1])).asm
    wanted = r"\b(w?g?mma\S*\.s8\.s8|cp\.async\.c[ag]|griddepcontrol\.wait|add\S*16x2|h<4>)"
    found[launch.kernel.__name__].append(sorted(set(re.findall(wanted, asm["ptx"]))))


def prepare(context):
    with tuning.compiling() as compile_only:
        launch_all(context, lambda launch: compile_only(launch._replace(tiles=launch.tiles[-2:])))
    return lambda: launch_all(context, note)


executor._prepare = prepare
graph, codes = every_operator(0)
executor.GpuExecutor(graph, "cpu").run([codes.astype("float32")])
# LLVM packs the coordinates of this graph's transposed depthwise layer in pairs.
graph, shape = random_mobile_graph(6)
with patch.object(tiles, "MANY_VALUES", 0):
    executor.GpuExecutor(graph, "cpu").run(batch_for(graph, shape, 1))
b = Builder(0)
aligned = b.graph(b.convolution(b.input((1, 128, 8, 8), "uint8"), PADDED, 128, "uint8"))
executor.GpuExecutor(aligned, "cpu").run([b.values[b.inputs[0]].repeat(256, 0)])
assert not torch.cuda.is_initialized()
print(json.dumps(found))
