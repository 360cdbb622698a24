"""What the planning of every operator shares."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bittrue.arith.bounds import Interval
from bittrue.arith.codes import code_range
from bittrue.arith.lanes import Array
from bittrue.arith.rounding import double_form_is_exact
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.epilogue import Sink
from bittrue.cpu.kernels.kernel import Address, Buffer, Kernel, Map, known, separate
from bittrue.cpu.kernels.movement import FillBorder
from bittrue.cpu.kernels.product import LINE
from bittrue.cpu.kernels.scaler import DoubleScaler, IntegerScaler
from bittrue.cpu.plan.layout import Layout
from bittrue.cpu.plan.memory import ARENA, SHAPED, Constants, whole_lines
from bittrue.cpu.plan.tape import larger, lifted, settled
from bittrue.graph import Activation, Clamp, Graph, Operator, Rescale, Shape, Tensor

SHARED_CYCLES = 5000  # less work than this is done before another thread could start on it
PORTION_CYCLES, MOST_PORTIONS = 6000, 16


@dataclass(frozen=True)
class Step:
    layer: str
    template: Kernel
    arguments: list[Address | int]
    portions: int  # for each thread; 0 if one thread runs it all
    scratch: int  # bytes for each thread


class Context:
    def __init__(
        self,
        graph: Graph,
        shapes: dict[Tensor, Shape],
        isa: Isa,
        threads: int,
        constants: Constants,
    ) -> None:
        self.graph, self.shapes, self.isa, self.threads = graph, shapes, isa, threads
        self.constants = constants
        self.layout = Layout(graph, shapes)
        self.maps = self.layout.maps
        self.dense: dict[Tensor, Address] = {}  # row-major tensors: floats, inputs and outputs
        self.operands: dict[Tensor, Map] = {}
        self.steps: list[Step] = []
        self.shaped: list[Array] = []  # tables that depend on the shapes
        self._shaped_bytes = 0
        self.order = {layer: index for index, layer in enumerate(graph.operators)}
        self.needed_until: dict[Buffer, int] = {}  # the last layer that reads a tensor in it
        self.fused: dict[Operator, Operator] = {}  # the next to run in each layer's own step

    def fuse(self, layer: Operator, later: Operator) -> None:
        self.fused[self._last_fused(layer)] = later

    def take_activation(self, layer: Operator) -> Activation | None:
        if activation := self.graph.sole_activation(layer):
            self.fuse(layer, activation)
        return activation

    def stored_output(self, layer: Operator) -> Tensor:
        return self._last_fused(layer).output

    def _last_fused(self, layer: Operator) -> Operator:
        return self._last_fused(self.fused[layer]) if layer in self.fused else layer

    def shaped_table(self, values: Array) -> Address:
        self.shaped.append(values)
        address = Address(Buffer(SHAPED, start=self._shaped_bytes))
        self._shaped_bytes += whole_lines(_byte_count(values))
        return address

    def add(
        self,
        owner: Operator | Tensor,
        kernel: Kernel,
        cycles: float,
        scratch: int = 0,
    ) -> None:
        if self.graph.has_free_sizes:
            kernel = kernel.loosened(self.isa)
        template, arguments = separate(kernel, is_free(owner), settled)
        portions = _portions(cycles, self.threads, MOST_PORTIONS if kernel.splits_freely else 1)
        self.steps.append(Step(owner.name, template, arguments, portions, scratch))

    def table(self, owner: object, name: str, values: Array) -> Address:
        return self.constants.add((owner, name), lambda: values)

    def zero_point(self, tensor: Tensor) -> Address:
        return self.table(tensor, "zero point", tensor.quantization.zero_point)

    def scaler(self, rescale: Rescale) -> IntegerScaler:
        return IntegerScaler(
            self.table(rescale, "multiplier", rescale.multiplier),
            self.table(rescale, "shift", rescale.shift),
        )

    def double_scaler(
        self, rescale: Rescale, sums: Interval, bits: int = 32
    ) -> DoubleScaler | None:
        is_exact = double_form_is_exact(sums.magnitude, rescale.multiplier, rescale.shift, bits)
        if not (is_exact and self.isa.has_fused_multiply_add):
            return None
        return DoubleScaler(self.table(rescale, "double", rescale.factor))

    def size(self, tensor: Tensor) -> int:
        return math.prod(self.shapes[tensor]) * np.dtype(tensor.dtype).itemsize

    def temporary(self, tensor: Tensor) -> Address:
        return Address(Buffer(ARENA, self.size(tensor)))

    def floats(self, tensor: Tensor) -> Address:
        return self.dense.setdefault(tensor, self.temporary(tensor))

    def create(self, tensor: Tensor, buffer: Buffer | None = None) -> Map:
        """A map for a layer to write, its border already filled."""
        if tensor in self.maps:  # a part was written into it before
            return self.maps[tensor]
        if tensor in self.layout.hosts:
            host, first = self.layout.hosts[tensor]
            whole = self.create(host)
            self.maps[tensor] = replace(
                whole, channels=tensor.channels, origin=whole.at(0, 0, first)
            )
            self.needed_until[whole.origin.buffer] = len(self.order)  # never written over
            return self.maps[tensor]
        created = self.layout.create(tensor, buffer)
        last = max((self.order[reader] for reader in self.graph.readers[tensor]), default=0)
        self.needed_until[created.origin.buffer] = max(
            self.needed_until.get(created.origin.buffer, 0), last
        )
        if tensor in self.layout.borders:
            codes = self.table(
                tensor, "border", tensor.quantization.zero_point.astype(tensor.dtype)
            )
            # Shared as the map's own rows are, so that no line passes between cores.
            border = FillBorder(created, codes, *self.layout.borders[tensor])
            self.add(tensor, border, self.size(tensor) / 2)
        return created

    def sink(self, tensor: Tensor, clamp: Clamp, target: Map) -> Sink:
        def bound(name: str, limit: int) -> Address | None:
            codes = getattr(clamp, name).astype(tensor.dtype)
            return None if (codes == limit).all() else self.table(clamp, name, codes)

        low, high = self.constants.once(
            (tensor, "clamp"), lambda: tuple(map(bound, ("low", "high"), code_range(tensor.dtype)))
        )
        return Sink(target, self.zero_point(tensor), low, high)


@lifted
def _portions(cycles: float, threads: int, most: int) -> int:
    return min(math.ceil(cycles / threads / PORTION_CYCLES), most) * (cycles >= SHARED_CYCLES)


@lifted
def _byte_count(values: Array) -> int:
    return values.nbytes


def is_free(owner: Operator | Tensor) -> bool:
    tensors = (owner,) if isinstance(owner, Tensor) else owner.inputs + owner.outputs
    return any(None in tensor.shape for tensor in tensors)


def allow_overread(stored: Map | None, rows: int, pixels: int) -> None:
    """Registers are loaded and computed whole, also where they overhang a map."""
    if stored is not None:
        buffer = stored.origin.buffer
        buffer.overread = larger(
            buffer.overread, rows * known(stored.pitch) + pixels * stored.pixel + 4 * LINE
        )
