"""Measuring a model: its accuracy on a folder of images, and its speed."""

from bittrue.report.evaluation import Evaluation, evaluate
from bittrue.report.inspection import Inspection, inspect, write_page
from bittrue.report.speed import Benchmark, benchmark
from bittrue.report.trace_folder import write_trace

__all__ = [
    "Benchmark",
    "Evaluation",
    "Inspection",
    "benchmark",
    "evaluate",
    "inspect",
    "write_page",
    "write_trace",
]
