"""Where a task's block and a window's taps lie on a map."""

from typing import Any, NamedTuple

import triton.language as tl

from bittrue.gpu.kernels.language import Operand, jit


class Steps(NamedTuple):
    """What a window is compiled for."""

    down: int = 1
    across: int = 1
    row_stride: int = 1
    column_stride: int = 1
    row_dilation: int = 1
    column_dilation: int = 1
    row_spacing: int = 1
    column_spacing: int = 1


class Maps(NamedTuple):
    """Sizes. Those of a model that fixes them are compiled in, which makes division cheap."""

    height: Any
    width: Any
    output_height: Any
    output_width: Any
    top: Any
    left: Any
    pixels: int  # of the output, in all samples


@jit
def corners(pixel: "Operand", maps: "Maps", STEPS: tl.constexpr) -> "Operand":
    """For output pixels: their samples' first input pixels, and their windows' first taps."""
    line = pixel // maps.output_width
    start = line // maps.output_height * (maps.height * maps.width)
    top = line % maps.output_height * STEPS.row_stride - maps.top
    left = pixel % maps.output_width * STEPS.column_stride - maps.left
    return start, top, left


@jit
def tap_pixels(
    start: "Operand",
    top: "Operand",
    left: "Operand",
    y: "Operand",
    x: "Operand",
    maps: "Maps",
    STEPS: tl.constexpr,
) -> "Operand":
    """The input pixel under a tap, and whether there is one."""
    row, column = top + y * STEPS.row_dilation, left + x * STEPS.column_dilation
    found = (row >= 0) & (column >= 0)
    if STEPS.row_spacing * STEPS.column_spacing > 1:
        found &= (row % STEPS.row_spacing == 0) & (column % STEPS.column_spacing == 0)
        row, column = row // STEPS.row_spacing, column // STEPS.column_spacing
    found &= (row < maps.height) & (column < maps.width)
    return start + (row * maps.width + column), found


@jit
def own_block(CHANNELS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> "Operand":
    """This task's pixels and channels."""
    blocks: tl.constexpr = (CHANNELS + COLUMNS - 1) // COLUMNS
    task = tl.program_id(0)
    down, along = task // blocks * ROWS, task % blocks * COLUMNS
    return down + tl.arange(0, ROWS), along + tl.arange(0, COLUMNS)


@jit
def own_runs(CHANNELS: tl.constexpr, ROWS: tl.constexpr, RUN: tl.constexpr) -> "Operand":
    """This task's runs of adjacent channels: the pixel of each, and its channels."""
    runs: tl.constexpr = CHANNELS // RUN
    run = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    return run // runs, run % runs * RUN + tl.arange(0, RUN)[None, :]
