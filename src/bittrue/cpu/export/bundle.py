"""From a graph to the two files, and what they need of a device."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bittrue.cpu.export.entry import emit_entry
from bittrue.cpu.export.header import write_header
from bittrue.cpu.export.ports import without_conversions
from bittrue.cpu.export.targets import TARGETS
from bittrue.cpu.plan.memory import Constants, allocate
from bittrue.cpu.plan.steps import make_plan
from bittrue.errors import require, require_choice
from bittrue.graph import Graph, Shape

LOADED_SECTIONS = (b".text", b".rodata", b".srodata", b"__text", b"__const", b"__literal")
LARGEST_MEMORY = 2**31 - 1  # code reaches its constants by a signed 32-bit offset
USES_FLOATS, USES_NO_FLOATS = b"\x17\x03", b"\x17\x00"  # ARM's Tag_ABI_FP_number_model


@dataclass(frozen=True)
class Export:
    code: bytes
    header: str
    flash_bytes: int
    workspace_bytes: int
    port_bytes: int  # of the inputs and outputs


def export_graph(graph: Graph, input_shapes: Sequence[Shape], target: str, name: str) -> Export:
    from bittrue.cpu.llvm.compiler import compile_object, sections  # only now is LLVM needed

    require_choice("target", target, tuple(TARGETS))
    require(
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,55}", name),
        f"the name must be a C identifier of up to 56 characters, not {name!r}",
    )
    chosen, constants = TARGETS[target], Constants()
    inner, inputs, outputs = without_conversions(graph)
    require(len(set(inner.outputs)) == len(outputs), "two outputs are the same tensor; remove one")
    shapes = graph.bind(input_shapes)
    plan = make_plan(inner, shapes, chosen.isa, 1, constants, channels_last=True)
    stored, workspace = constants.gather(allocate), plan.scratch_bytes + plan.arena_bytes
    require(
        max(stored.size, workspace) <= LARGEST_MEMORY,
        "its constants or its workspace are past the limit of 2 GB for an exported model",
    )
    module = emit_entry(f"{name}_run", plan, stored, inner.inputs + inner.outputs, chosen)
    code = compile_object(module, chosen.machine)
    flash, patched = 0, code
    for label, content in sections(code):
        flash += len(content) if label.startswith(LOADED_SECTIONS) else 0
        if label == b".ARM.attributes":
            # It has no float, so a linker may join it to hard-float and soft-float programs alike.
            patched = code.replace(content, content.replace(USES_FLOATS, USES_NO_FLOATS))
    return Export(
        code=patched,
        header=write_header(name, target, inputs, outputs, shapes, workspace),
        flash_bytes=flash,
        workspace_bytes=workspace,
        port_bytes=sum(math.prod(s) * np.dtype(t.dtype).itemsize for t, s in plan.ports.items()),
    )
