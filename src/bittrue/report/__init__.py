"""Measuring a model: its accuracy on a folder of images, and its speed."""

from bittrue.report.evaluation import Evaluation, evaluate
from bittrue.report.speed import Benchmark, benchmark

__all__ = ["Benchmark", "Evaluation", "benchmark", "evaluate"]
