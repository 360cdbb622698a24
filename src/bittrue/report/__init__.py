"""Measuring a model: its accuracy on a folder of images, and its speed; and exporting it."""

from bittrue.report.evaluation import Evaluation, evaluate
from bittrue.report.exporting import Exported, export
from bittrue.report.inspection import Inspection, inspect, write_page
from bittrue.report.speed import Benchmark, benchmark
from bittrue.report.trace_folder import write_trace

__all__ = [
    "Benchmark",
    "Evaluation",
    "Exported",
    "Inspection",
    "benchmark",
    "evaluate",
    "export",
    "inspect",
    "write_page",
    "write_trace",
]
