"""Estimate the NEON inner loops' share of the dot-product peak, with llvm-mca."""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import bittrue
from bittrue.cpu.export import TARGETS
from bittrue.cpu.kernels.direct import Direct
from bittrue.cpu.kernels.kernel import emit_module
from bittrue.cpu.kernels.winograd import Winograd
from bittrue.cpu.llvm.compiler import assembly
from bittrue.cpu.plan.memory import Constants
from bittrue.cpu.plan.steps import make_plan
from bittrue.report.speed import sample_shapes
from bittrue.report.tables import table
from bittrue.report.terminal import stdout

CPUS = ("cortex-a76", "neoverse-n1")
TARGET = TARGETS["aarch64-dotprod"]
ITERATIONS = 200
PEAK_LOOP = "".join(f"sdot v{n}.4s, v30.16b, v31.4b[0]\n" for n in range(24))
INNER_LOOP = re.compile(r"^(\.LBB\w+):\n((?:(?!\.LBB\w+:).*\n)*?\s+\w\S*\s.*\1\n)", re.MULTILINE)


def dots_a_cycle(mca: str, cpu: str, loop: str) -> float:
    options = f"-mtriple={TARGET.triple}", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"
    report = subprocess.check_output([mca, *options], input=loop, text=True)
    return loop.count("sdot") * ITERATIONS / int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])


def inner_loops(path: Path) -> Iterator[tuple[str, str, str]]:
    """Each distinct kernel's layer, kind and product loop, if its products are in one."""
    model = bittrue.load(path, backend="reference")
    shapes = model.graph.bind(sample_shapes(model, None))
    plan = make_plan(model.graph, shapes, TARGET.isa, 1, Constants())
    for template, layer in {step.template: step.layer for step in plan.steps}.items():
        if isinstance(template, Direct | Winograd):
            text = assembly(emit_module(template, TARGET.isa), TARGET.machine)
            loops = [body for _, body in INNER_LOOP.findall(text) if "sdot" in body]
            if loops:
                tile = f"{template.blocking.rows}x{template.blocking.vectors * TARGET.isa.lanes}"
                yield layer, f"{type(template).__name__} {tile}", max(loops, key=len)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.neon", description=__doc__)
    parser.add_argument("model", type=Path, help="a model file of fixed sizes")
    parser.add_argument("--mca", default="llvm-mca", help="of LLVM 17 or later, for its N1 model")
    arguments = parser.parse_args()
    peaks = {cpu: dots_a_cycle(arguments.mca, cpu, PEAK_LOOP) for cpu in CPUS}
    rows = [
        [
            *(layer, kind, str(len(re.findall(r"\[sp\b", loop)))),
            *(f"{dots_a_cycle(arguments.mca, cpu, loop) / peaks[cpu]:.0%}" for cpu in CPUS),
        ]
        for layer, kind, loop in inner_loops(arguments.model)
    ]
    stdout.print(table(["Layer", "Tile", "Stack accesses", *CPUS], rows, names=2))


if __name__ == "__main__":
    main()
