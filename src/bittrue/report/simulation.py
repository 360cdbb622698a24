"""A cheaper circuit, run beside the stored model."""

from collections.abc import Set
from dataclasses import dataclass

from bittrue.arith.lanes import Array
from bittrue.model import Model, tracing
from bittrue.model.model import Feeds
from bittrue.reference import Arithmetic
from bittrue.report.overflows import OverflowCount, OverflowTally
from bittrue.report.tally import Tally


@dataclass(frozen=True)
class Simulation:
    """The simulated circuit, and the stored ("wide") model's results on the same images.

    Attributes:
        wide_agreement: The share of images whose first class is the wide model's.
        first_overflow: The earliest layer that overflowed on any image.
    """

    accumulator_bits: int | None
    overflow: str
    rounding: str
    wide_top1: float | None
    wide_top5: float | None
    wide_agreement: float | None
    first_overflow: str | None
    layers: dict[str, OverflowCount]


class Simulator:
    def __init__(self, model: Model, arithmetic: Arithmetic) -> None:
        self._model, self._arithmetic = model, arithmetic
        self._wide, self._agreement, self._overflows = Tally(), Tally(), OverflowTally()
        self._run = tracing.watched(model.graph, model.engine, arithmetic, self._overflows.add)

    def run(self, feeds: Feeds, wide: list[Array], right: Set[int] | None) -> list[Array]:
        """The circuit's outputs for one image, given the wide model's and the right classes."""
        outputs = self._run(self._model.checked(feeds))
        if right:
            self._wide.add(wide[0], right)
        if self._model.is_classifier:
            self._agreement.add(outputs[0], {int(wide[0].argmax())})
        return outputs

    def result(self) -> Simulation:
        return Simulation(
            accumulator_bits=self._arithmetic.accumulator_bits,
            overflow=self._arithmetic.overflow,
            rounding=self._arithmetic.rounding,
            wide_top1=self._wide.top1,
            wide_top5=self._wide.top5,
            wide_agreement=self._agreement.top1,
            first_overflow=self._overflows.first,
            layers=self._overflows.layers,
        )
