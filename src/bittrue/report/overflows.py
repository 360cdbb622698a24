"""Where a narrow accumulator gave wrong sums."""

from dataclasses import dataclass

from bittrue.graph import Operator
from bittrue.reference import LayerTrace


@dataclass
class OverflowCount:
    """How many of a layer's sums differ from the exact sum of the same terms."""

    overflows: int = 0
    accumulations: int = 0


class OverflowTally:
    """Counts for each layer that accumulates, in the order of execution."""

    def __init__(self) -> None:
        self.layers: dict[str, OverflowCount] = {}

    def add(self, layer: Operator, record: LayerTrace) -> None:
        if record.accumulations:
            count = self.layers.setdefault(layer.name, OverflowCount())
            count.overflows += record.overflows
            count.accumulations += record.accumulations

    @property
    def first(self) -> str | None:
        return next((name for name, count in self.layers.items() if count.overflows), None)
