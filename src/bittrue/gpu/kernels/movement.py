"""Copying codes by tables, and converting between maps and row-major tensors."""

import triton.language as tl

from bittrue.gpu.kernels.formulas import clip
from bittrue.gpu.kernels.language import Operand, await_maps, jit, nearest_whole
from bittrue.gpu.kernels.windows import own_block


@jit
def fetch(source: "Operand", target: "Operand", COUNT: tl.constexpr, ROWS: tl.constexpr) -> None:
    """Copy a few values from the host's pinned memory, sooner than a copy engine would."""
    index = tl.arange(0, ROWS)
    await_maps()
    tl.store(target + index, tl.load(source + index, index < COUNT), index < COUNT)


@jit
def move(
    source: "Operand",
    target: "Operand",
    reads: "Operand",  # int32: where each run lies in a sample, counted in runs
    writes: "Operand",
    runs: "Operand",  # in a sample
    source_runs: "Operand",  # from one sample to the next
    target_runs: "Operand",
    total: "Operand",
    RUN: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    index = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    sample, run, lane = index // runs, index % runs, tl.arange(0, RUN)[None, :]
    await_maps()
    codes = tl.load(
        source + (sample * source_runs + tl.load(reads + run)) * RUN + lane, index < total
    )
    tl.store(
        target + (sample * target_runs + tl.load(writes + run)) * RUN + lane, codes, index < total
    )


@jit
def convert(
    codes: "Operand",
    dense: "Operand",  # the row-major tensor, or with `INDIRECT` the place that holds its address
    scales: "Operand",  # None copies
    offsets: "Operand",  # None writes the row-major tensor
    zero_points: "Operand",
    fault: "Operand",  # set if a float is NaN or infinite
    inner: "Operand",  # the values that follow the channels' axis
    pixels: "Operand",
    CHANNELS: tl.constexpr,  # stored, of which only the first `USED` are the tensor's
    USED: tl.constexpr,
    DENSE_TYPE: tl.constexpr,
    INDIRECT: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    down, along = own_block(CHANNELS, ROWS, COLUMNS)
    pixel, channel = down[:, None], along[None, :]
    known = channel < USED
    inside = (pixel < pixels) & known
    await_maps()
    address = tl.load(dense) if INDIRECT else dense.to(tl.int64)
    values = address.to(tl.pointer_type(DENSE_TYPE))
    values += (pixel // inner * USED + channel) * inner + pixel % inner
    stored = codes + pixel * CHANNELS + channel
    kind: tl.constexpr = codes.dtype.element_ty
    zero = tl.load(zero_points + channel, known, 0)
    if offsets is None:
        result = tl.load(stored, inside, 0) - zero
        if scales is not None:
            result = result.to(tl.float32) * tl.load(scales + channel, known, 1)
        tl.store(values, result.to(DENSE_TYPE), inside)
    elif scales is None:
        tl.store(stored, (tl.load(values, inside, 0) + zero).to(kind), inside)
    else:
        reals = tl.load(values, inside, 0)
        infinite = (reals.to(tl.int32, bitcast=True) & 0x7F800000) == 0x7F800000
        tl.store(fault + tl.zeros_like(infinite).to(tl.int32), 1, infinite)
        steps = tl.div_rn(reals, tl.load(scales + channel, known, 1))
        steps += tl.load(offsets + channel, known, 0)
        bounded = clip(tl.where(infinite, 0, steps), -(2.0**32), 2.0**32)
        whole = nearest_whole(bounded.to(tl.float64)).to(tl.int64)
        most: tl.constexpr = 2 ** (codes.dtype.element_ty.primitive_bitwidth - 1) - 1
        result = clip(whole + zero, -most - 1, most).to(kind)
        tl.store(stored, result, (pixel < pixels) & (channel < CHANNELS))
