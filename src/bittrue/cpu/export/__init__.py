"""An integer graph as one object file and one C header, from the kernels that the JIT runs."""

from bittrue.cpu.export.bundle import Export, export_graph
from bittrue.cpu.export.targets import TARGETS

__all__ = ["TARGETS", "Export", "export_graph"]
