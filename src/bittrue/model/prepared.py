"""A model that runs from the cache. It holds its weights once, packed, and no graph."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from bittrue.cpu import CpuExecutor, choose_isa
from bittrue.cpu.launcher import Launcher
from bittrue.cpu.program import Program
from bittrue.cpu.shelving import find_program, store_program
from bittrue.graph import Graph, Tensor
from bittrue.model.engine import Engine, Runner
from bittrue.model.outline import Outline
from bittrue.model.twin import Twin

Fields = dict[str, Any]  # of an `About`


@dataclass(frozen=True)
class Prepared:
    outline: Outline
    run: Runner
    twin: Twin


def may_prepare(engine: Engine, graph: Graph | None = None) -> bool:
    """A new size needs the graph, and so does a float segment."""
    suits = graph is None or not (graph.has_free_sizes or graph.float_segments)
    return suits and engine.backend == "cpu" and hasattr(os, "pread")


def find_prepared(path: Path, engine: Engine) -> tuple[Prepared, Fields] | None:
    twin = Twin.find(path)
    found = twin and find_program(_key(twin, engine))
    if not twin or not found:
        return None
    program, note = found
    outline, fields = msgspec.json.decode(note, type=tuple[Outline, Fields])
    return _prepared(outline, program, twin, engine), fields


def prepare(graph: Graph, fields: Fields, twin: Twin, engine: Engine) -> Prepared:
    executor, outline = (
        CpuExecutor(graph, choose_isa(engine.isa), engine.threads),
        Outline.of(graph),
    )
    program = executor.only_program()
    store_program(_key(twin, engine), program, msgspec.json.encode((outline, fields)))
    return _prepared(outline, program, twin, engine)


def _key(twin: Twin, engine: Engine) -> str:
    isa = choose_isa(engine.isa)
    return repr((twin.digest, isa, isa.machine, engine.threads))


def _prepared(outline: Outline, program: Program, twin: Twin, engine: Engine) -> Prepared:
    inputs = tuple(Tensor(name, shape) for name, shape in outline.inputs)
    programs = {tuple(shape for shape, _ in program.ports[: len(inputs)]): program}
    return Prepared(outline, Launcher(inputs, programs.__getitem__, engine.threads).run, twin)
