"""What a formula may assume of its operands."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Signed integers with Python's operators and `clip(low, high)`: a NumPy array computes a formula,
# a vector register emits it, an interval bounds it. NumPy's stubs fit no protocol that says so.
type Lanes = Any

type Array = NDArray[Any]
type Integers = NDArray[np.int64]


def bit_length(value: Lanes) -> Lanes:
    """The bits that a non-negative 64-bit value needs."""
    length = 0
    for half in (32, 16, 8, 4, 2, 1):
        step = (value >> half).clip(0, 1) * half
        length, value = step + length, value >> step
    return length + value
