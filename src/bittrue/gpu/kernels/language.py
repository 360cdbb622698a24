"""Triton's names, with types."""

from collections.abc import Callable
from typing import Any, TypeAlias

import triton

Operand: TypeAlias = Any  # a block, scalar, pointer or None; quoted, or Triton would evaluate it

jit: Callable[[Callable[..., Any]], Any] = triton.jit


def is_interpreted() -> bool:
    return bool(triton.knobs.runtime.interpret)
