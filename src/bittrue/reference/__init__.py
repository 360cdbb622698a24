"""The integer graph in NumPy: the oracle for every other back end."""

from bittrue.reference.arithmetic import Arithmetic
from bittrue.reference.executor import ReferenceExecutor
from bittrue.reference.record import LayerTrace

__all__ = ["Arithmetic", "LayerTrace", "ReferenceExecutor"]
