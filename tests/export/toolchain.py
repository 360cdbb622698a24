"""Linking an exported model with no library at all, and running it, under QEMU if need be."""

import math
import platform
import shutil
import subprocess

import numpy as np
import pytest

from bittrue.cpu import host_isas
from bittrue.cpu.export import TARGETS, export_graph
from bittrue.cpu.export.ports import stored_shape, without_conversions
from bittrue.reference import ReferenceExecutor

# Each emulated CPU has the target's instructions and no later ones.
EMULATORS = {
    "aarch64-neon": ["qemu-aarch64", "-cpu", "cortex-a72"],
    "aarch64-dotprod": ["qemu-aarch64", "-cpu", "cortex-a76"],
    "cortex-m4": ["qemu-arm", "-cpu", "cortex-r5"],  # the same Thumb-2; QEMU 7 cannot start an M4
    "riscv32": ["qemu-riscv32", "-cpu", "rv32,f=false,d=false,c=false"],
    "x86_64-avx2": [],
    "x86_64-avx512vnni": [],
}
FLAGS = {"riscv32": ["-march=rv32im", "-mno-relax"]}

# It reads the input and writes the outputs, then the stack that the model used.
PROGRAM = r"""
#include "model.h"
static long call(long number, long a, void *b, long c) {
#if defined __x86_64__
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
#define READ 0
#define WRITE 1
#define EXIT 60
#else
#if defined __arm__
#define NAMES(n) "r" #n
#define NUMBER "r7"
#define TRAP "svc 0"
#define READ 3
#define WRITE 4
#define EXIT 1
#else
#if defined __riscv
#define NAMES(n) "a" #n
#define NUMBER "a7"
#define TRAP "ecall"
#else
#define NAMES(n) "x" #n
#define NUMBER "x8"
#define TRAP "svc 0"
#endif
#define READ 63
#define WRITE 64
#define EXIT 93
#endif
    register long r __asm__(NUMBER) = number, x __asm__(NAMES(0)) = a, z __asm__(NAMES(2)) = c;
    register void *y __asm__(NAMES(1)) = b;
    __asm__ volatile(TRAP : "+r"(x) : "r"(r), "r"(y), "r"(z) : "memory");
    return x;
#endif
}
static void move(long way, long file, void *place, long size) {
    for (long done = 0, step; done < size; done += step)
        if ((step = call(way, file, (char *)place + done, size - done)) <= 0) call(EXIT, 1, 0, 0);
}
static MODEL_INPUT0_TYPE input[MODEL_INPUT0_SIZE];
static volatile char workspace[MODEL_WORKSPACE_BYTES + 256];
$BUFFERS
#if defined __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
    volatile char here, *top = (char *)((unsigned long)&here - 256);
    int32_t used = 1 << 16;
    move(READ, 0, input, sizeof input);
    for (long n = 0; n < sizeof workspace; n++) workspace[n] = 0x5A;
    for (long n = 1; n <= used; n++) top[-n] = 0x5A;
    model_run(input, $OUTPUTS, (void *)workspace);
    while (used && top[-used] == 0x5A) used--;
    used += 256;
    for (long n = MODEL_WORKSPACE_BYTES; n < sizeof workspace; n++)
        if (workspace[n] != 0x5A) call(EXIT, 3, 0, 0);
    $WRITES
    move(WRITE, 1, &used, 4);
    call(EXIT, 0, 0, 0);
}
"""


def require_tools(*names):
    if missing := [name for name in names if not shutil.which(name)]:
        pytest.skip(f"exported models are not tested here, for lack of {', '.join(missing)}")


def require_target(target):
    require_tools("clang", "ld.lld", *EMULATORS[target][:1])
    native = platform.system() == "Linux" and TARGETS[target].isa.name in host_isas()
    if not EMULATORS[target] and not native:
        pytest.skip(f"this machine cannot run {target}")


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, check=False, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def write_export(graph, shape, target, folder):
    made = export_graph(graph, [shape], target, "model")
    (folder / "model.o").write_bytes(made.code)
    (folder / "model.h").write_text(made.header)
    return made


def assert_reference_bytes(graph, codes, target, folder):
    """Run one sample's input codes, and give the bytes of stack that it took."""
    write_export(graph, codes.shape, target, folder)
    inner, _, _ = without_conversions(graph)
    names = [f"output{n}" for n in range(len(inner.outputs))]
    parts = {
        "$BUFFERS": "".join(
            f"static MODEL_{n.upper()}_TYPE {n}[MODEL_{n.upper()}_SIZE];" for n in names
        ),
        "$OUTPUTS": ", ".join(names),
        "$WRITES": "".join(f"move(WRITE, 1, {n}, sizeof {n});" for n in names),
    }
    text = PROGRAM
    for key, part in parts.items():
        text = text.replace(key, part)
    (folder / "main.c").write_text(text)
    compiler = "clang", f"--target={TARGETS[target].triple}", *FLAGS.get(target, ())
    options = "-O1", "-ffreestanding", "-fomit-frame-pointer", "-fno-stack-protector", "-c"
    output_of(*compiler, *options, "main.c", cwd=folder)
    output_of("ld.lld", "-static", "main.o", "model.o", "-o", "main", cwd=folder)
    given = np.moveaxis(codes, inner.inputs[0].axis, -1).tobytes()
    left = output_of(*EMULATORS[target], folder / "main", input=given)
    for tensor, wanted in zip(inner.outputs, ReferenceExecutor(inner).run([codes]), strict=True):
        shape, bits = stored_shape(tensor, wanted.shape), f"uint{8 * wanted.itemsize}"
        got, left = (
            np.frombuffer(left, bits, math.prod(shape)).reshape(shape),
            left[wanted.nbytes :],
        )
        got = got if tensor.codes is None else np.moveaxis(got, -1, tensor.axis)
        np.testing.assert_array_equal(got, wanted.view(bits), f"{tensor} on {target}")
    return int(np.frombuffer(left, np.int32).item())
