"""Graphs that others wrote, quantized with default options: `python -m benchmarks.zoo`."""
