"""Winograd's two transforms. Between them, the taps are the groups of a pointwise convolution."""

import triton.language as tl

from bittrue.gpu.kernels.epilogue import Sink, fetch_residual, finish
from bittrue.gpu.kernels.formulas import clip, shrink
from bittrue.gpu.kernels.language import Operand, await_maps, jit
from bittrue.gpu.kernels.windows import Maps, corners, own_block, tap_pixels


@jit
def transform_input(
    source: "Operand",
    zero_points: "Operand",
    matrix: "Operand",  # int32 [position in a tile, tap], the taps padded
    multipliers: "Operand",  # [tap, channel]
    target: "Operand",  # [tile, tap, channel]
    maps: "Maps",  # whose output pixels are tiles
    STEPS: tl.constexpr,
    CHANNELS: tl.constexpr,
    TAPS: tl.constexpr,
    PADDED_TAPS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    down, along = own_block(CHANNELS, ROWS, COLUMNS)
    tile, channel = down[:, None, None], along[None, None, :]
    tap, inside = (
        tl.arange(0, PADDED_TAPS)[None, :, None],
        (tile < maps.pixels) & (channel < CHANNELS),
    )
    start, top, left = corners(tile, maps, STEPS)
    zero = tl.load(zero_points + channel, channel < CHANNELS, 0)
    await_maps()
    transformed = tl.zeros((ROWS, PADDED_TAPS, COLUMNS), tl.int32)
    for n in range(STEPS.down * STEPS.across):
        under, found = tap_pixels(
            start, top, left, n // STEPS.across, n % STEPS.across, maps, STEPS
        )
        codes = tl.load(source + under * CHANNELS + channel, found & inside, 0)
        transformed += tl.where(found, codes - zero, 0) * tl.load(matrix + n * PADDED_TAPS + tap)
    place = tap * CHANNELS + channel
    multiplier = tl.load(multipliers + place, (tap < TAPS) & (channel < CHANNELS), 0)
    shrunk = clip(shrink(transformed, multiplier), -128, 127).to(tl.int8)
    tl.store(target + tile * (TAPS * CHANNELS) + place, shrunk, inside & (tap < TAPS))


@jit
def transform_output(
    sums: "Operand",  # [tile, tap, channel]
    gains: "Operand",  # [tap, channel]
    matrix: "Operand",  # int32 [tap, position in a tile], the positions padded
    bias: "Operand",
    sink: "Sink",
    maps: "Maps",  # whose input pixels are the layer's outputs, and whose output pixels are tiles
    STEPS: tl.constexpr,
    CHANNELS: tl.constexpr,
    TAPS: tl.constexpr,
    POSITIONS: tl.constexpr,
    FORM: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    down, along = own_block(CHANNELS, ROWS, COLUMNS)
    tile, channel = down[:, None, None], along[None, None, :]
    n, inside = tl.arange(0, POSITIONS)[None, :, None], (tile < maps.pixels) & (channel < CHANNELS)
    await_maps()
    total = tl.zeros((ROWS, POSITIONS, COLUMNS), tl.int32)
    for tap in range(TAPS):
        place = tap * CHANNELS + channel
        gained = tl.load(sums + tile * (TAPS * CHANNELS) + place, inside, 0)
        gained *= tl.load(gains + place, channel < CHANNELS, 0)
        total += gained * tl.load(matrix + tap * POSITIONS + n)
    start, top, left = corners(tile, maps, STEPS)
    pixel, found = tap_pixels(start, top, left, n // STEPS.across, n % STEPS.across, maps, STEPS)
    inside = inside & found & (n < STEPS.down * STEPS.across)
    place, channel = pixel * CHANNELS + channel, channel % CHANNELS
    residual = fetch_residual(sink, place, inside)
    codes = finish(tl.load(bias + channel) + total, residual, sink, channel, 0, FORM)
    tl.store(sink.output + place, codes, inside)
