"""Which of a window's taps lie on the map."""

from dataclasses import dataclass

from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.llvm import Index, least, most


@dataclass(frozen=True)
class Axis:
    """A window along one axis."""

    kernel: Index
    stride: int
    dilation: int
    before: Index
    after: Index

    def start(self, position: Index) -> Index:
        return position * self.stride - self.before

    def taps_within(self, position: Index, low: Index, high: Index) -> tuple[Index, Index]:
        """The first tap at or after `low`, and the first at or after `high`."""
        start = self.start(position)
        first, stop = (
            least(ceil_divide(most(bound - start, 0), self.dilation), self.kernel)
            for bound in (low, high)
        )
        return first, stop

    def taps_on_map(self, first: Index, count: int, size: Index) -> tuple[Index, Index]:
        """Those that meet the map in any of so many windows, from the `first` on."""
        return self.taps_within(first + count - 1, 0, size)[0], self.taps_within(first, 0, size)[1]
