"""An array as a .npy file, and as text for Verilog's `$readmemh`."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bittrue.arith.lanes import Array


@dataclass(frozen=True)
class Vector:
    """Paths are relative to the trace's folder. `bits` is the width of a word in the hex file."""

    npy: str
    hex: str
    dtype: str
    bits: int
    shape: tuple[int, ...]


def write_vector(root: Path, stem: str, values: Array) -> Vector:
    """The hex file has a word a line, in row-major order: two's complement, or a float's bits."""
    size = values.dtype.itemsize
    vector = Vector(f"{stem}.npy", f"{stem}.hex", values.dtype.name, 8 * size, values.shape)
    content = io.BytesIO()  # NumPy's own write would not say that a disk is full
    np.save(content, np.asarray(values, order="C"))
    (root / vector.npy).write_bytes(content.getbuffer())
    words = values.astype(values.dtype.newbyteorder(">")).tobytes()
    (root / vector.hex).write_text(words.hex("\n", size) + "\n", "ascii", newline="\n")
    return vector
