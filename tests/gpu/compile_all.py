"""Compile every launch of the test graphs for a GPU that need not be there, and print findings."""

import json
import re
import sys
from collections import defaultdict
from itertools import cycle

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from bittrue.gpu import GpuExecutor, tuning
from tests.cpu.harness import PADDED
from tests.every_operator import every_operator
from tests.random_graphs import Builder

target = GPUTarget("cuda", int(sys.argv[1]), 32)
backend, tiles, found = make_backend(target), cycle(tuning.TILES), defaultdict(list)


def compile_launch(kernel, grid, arguments, constants):
    constants = constants | (tuning.tile_options(*next(tiles)) if kernel is tuning.convolve else {})
    binder = create_function_from_signature(kernel.signature, kernel.params, backend)
    bound, specialization, options = binder(*arguments, **constants)
    options, *source = kernel._pack_args(backend, constants, bound, specialization, options)
    ptx = triton.compile(ASTSource(kernel, *source), target, vars(options)).asm["ptx"]
    marks = re.findall(r"\b(w?g?mma\S*\.s8\.s8|cp\.async\.c[ag])", ptx)
    found[kernel.__name__].append(sorted(set(marks)))


graph, codes = every_operator(0)
GpuExecutor(graph, "cpu", compile_launch).run([codes.astype("float32")])
b, tiles = Builder(0), cycle(tuning.TILES[2:])
aligned = b.graph(b.convolution(b.input((1, 128, 8, 8), "uint8"), PADDED, 128, "uint8"))
GpuExecutor(aligned, "cpu", compile_launch).run([b.values[b.inputs[0]]])
assert not torch.cuda.is_initialized()
print(json.dumps(found))
