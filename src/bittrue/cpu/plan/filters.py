"""A convolution as plain 2-D filters: one, or if it is transposed, one for each phase."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from bittrue.arith.lanes import Array
from bittrue.cpu.isa import DEPTH, Isa
from bittrue.cpu.kernels import direct
from bittrue.cpu.kernels.axis import Axis
from bittrue.cpu.kernels.epilogue import Epilogue
from bittrue.cpu.kernels.kernel import Address, Map, known
from bittrue.cpu.kernels.movement import excess
from bittrue.cpu.plan import pack, tiling
from bittrue.cpu.plan.context import Context, is_free
from bittrue.cpu.plan.layout import met_taps, window_border
from bittrue.cpu.plan.tape import larger
from bittrue.cpu.plan.windows import planned_sizes, windows
from bittrue.graph import Convolution

WORTH_SKIPPING = 1 / 8  # of the products; bounds that vary cost a little in each strip


@dataclass(frozen=True)
class Filter:
    """A plain 2-D convolution from one map into another."""

    layer: Convolution
    phase: tuple[int, ...]
    weights: Array  # [outputs, inputs of a group, height, width]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    source: Map  # its origin is the first window's corner
    before: tuple[int, ...]  # the rows and columns by which that lies before the map
    epilogue: Epilogue
    planned: tuple[int, ...]  # the output's height and width, as the code is tuned for them
    fold: int = 1

    def split(self, isa: Isa) -> tuple[int, int]:
        """The groups that it is computed in, and the runs in each row of its kernel."""
        groups = tiling.merged_groups(isa, self.layer.groups, self.layer.output.channels)
        return groups, 1 if self.dilations[1] == groups == 1 else self.weights.shape[3]

    def runs(self, isa: Isa) -> direct.Runs:
        (groups, across), (down, width) = self.split(isa), self.weights.shape[2:]
        codes = width // across * (self.source.channels // groups) * direct.planes(self.source)
        steps = math.ceil(codes / DEPTH / self.fold)
        return direct.Runs(down, across, steps, self.dilations, self.strides, self.fold)

    def in_one_row(self) -> "Filter":
        """For a window of one pixel, if no border lies between the rows."""
        epilogue, planned = self.epilogue.on(Map.in_one_row), (1, math.prod(self.planned))
        return replace(self, source=self.source.in_one_row(), epilogue=epilogue, planned=planned)

    def skips(self, context: Context, runs: direct.Runs, columns: int) -> direct.Skips | None:
        """If many runs meet only padding, in strips of so many columns."""
        if is_free(self.layer):
            return None
        axes = self._worth_skipping(0, runs.down, 1), self._worth_skipping(1, runs.across, columns)
        if not any(axes):
            return None
        lost = excess(self.layer.input.dtype, self.source.dtype)
        parts = context.constants.add(
            (self.layer, self.phase, "bias parts"),
            lambda: pack.bias_parts(self.layer, self.weights, lost, runs.across),
        )
        return direct.Skips(*axes, parts)

    def _worth_skipping(self, n: int, taps: int, strip: int) -> Axis | None:
        if (taps - 1) * self.dilations[n] < WORTH_SKIPPING * self.source.sizes[n]:
            return None
        axis = Axis(taps, self.strides[n], self.dilations[n], self.before[n], 0)
        starts = range(0, self.planned[n], strip)
        taken = (axis.taps_on_map(first, strip, self.source.sizes[n]) for first in starts)
        count = sum(known(stop - first) for first, stop in taken)
        return axis if count < (1 - WORTH_SKIPPING) * len(starts) * taps else None

    def bias(self, context: Context) -> Address:
        lost = excess(self.layer.input.dtype, self.source.dtype)
        return context.constants.add(
            (self.layer, self.phase, "bias"),
            lambda: pack.folded_bias(self.layer, self.weights, lost),
        )

    def packed(self, context: Context, runs: direct.Runs, vectors: int, groups: int) -> Address:
        return context.constants.add(
            (self.layer, self.phase, "weights"),
            lambda: pack.direct_weights(
                self.weights, self.source, context.isa, runs, vectors, groups
            ),
        )

    def chunk(
        self, context: Context, strips: int, blocks: int, block_bytes: int, staged_bytes: int = 0
    ) -> int:
        output = self.epilogue.sink.map
        map_bytes = sum(map(context.size, self.layer.inputs))
        map_bytes += math.prod(output.sizes) * output.channels + staged_bytes
        return tiling.direct_chunk(
            larger(strips, 1), blocks, map_bytes, blocks * block_bytes, context.threads
        )


def filters(
    context: Context, layer: Convolution, stored: Map, epilogue: Epilogue
) -> Iterable[Filter]:
    window = layer.window.planar()
    border = window_border(layer, context.shapes[layer.input])
    whole = Filter(
        layer=layer,
        phase=(),
        weights=layer.weights.reshape(*layer.weights.shape[:2], *window.kernel),
        strides=window.strides,
        dilations=window.dilations,
        source=windows(context, layer, stored),
        before=(border.top, border.left),
        epilogue=epilogue,
        planned=planned_sizes(layer),
    )
    return [_trimmed(whole)] if window.spacing is None else _phases(whole, stored)


def _trimmed(whole: Filter) -> Filter:
    kept = met_taps(whole.layer)
    cut = [part.start * step for part, step in zip(kept, whole.dilations, strict=True)]
    return replace(
        whole,
        weights=whole.weights[:, :, *kept],
        source=replace(whole.source, origin=whole.source.at(*cut)),
        before=(whole.before[0] - cut[0], whole.before[1] - cut[1]),
    )


def _phases(whole: Filter, stored: Map) -> Iterator[Filter]:
    """Outputs that lie `spacing` apart meet the input with the same taps, and no others do."""
    window = whole.layer.window.planar()
    spacing = window.spacing or (1, 1)
    for phase in product(*map(range, spacing)):
        weights, starts, dilations = whole.weights, [], []
        for axis, (offset, step, (before, _), dilation) in enumerate(
            zip(phase, spacing, window.pads, window.dilations, strict=True), 2
        ):
            reach = [offset - before + k * dilation for k in range(weights.shape[axis])]
            taps = [k for k, position in enumerate(reach) if position % step == 0]
            weights = weights.take(taps or [0], axis) * bool(taps)
            starts.append(reach[taps[0] if taps else 0] // step)
            dilations.append(dilation // math.gcd(dilation, step))
        yield replace(
            whole,
            phase=phase,
            weights=weights,
            dilations=tuple(dilations),
            source=replace(stored, origin=stored.at(*starts)),
            before=tuple(-start for start in starts),
            epilogue=whole.epilogue.on(lambda each: each.sampled(phase, spacing)),  # noqa: B023
            planned=tuple(
                math.ceil(size / step) for size, step in zip(whole.planned, spacing, strict=True)
            ),
        )
