"""The float model, run beside the integer one on each image."""

from collections import defaultdict
from collections.abc import Set

from bittrue.arith.lanes import Array
from bittrue.arith.quality import Sqnr
from bittrue.errors import require
from bittrue.files import PathLike
from bittrue.model import Model
from bittrue.report.float_model import Feeds, load_float_model
from bittrue.report.tally import Tally


class Comparison:
    def __init__(self, model: Model, float_file: PathLike) -> None:
        self._model, self._file = model, float_file
        self._run = load_float_model(float_file, model)
        self._names = [output.name for output in model.get_outputs()]
        self._meters: dict[str, Sqnr] = defaultdict(Sqnr)
        self._equal: dict[str, float] = defaultdict(float)
        self._images = 0
        self.float_hits, self.agreement = Tally(), Tally()

    def add(self, feeds: Feeds, outputs: list[Array], right: Set[int] | None) -> None:
        """Count one image, given the integer model's outputs and the right classes."""
        exact, model = self._run(feeds), self._model
        self._images += 1
        for name, wanted, got in zip(self._names, exact, outputs, strict=True):
            if name not in model.summary.decided_outputs:
                require(
                    wanted.shape == got.shape,
                    f"{self._file} is another model: {name!r} is {wanted.shape}, not {got.shape}",
                )
                self._meters[name].add(wanted, got, centre=model.is_classifier)
            elif got.dtype.kind != "f":
                self._equal[name] += _equal_share(wanted, got)
        if model.is_classifier:
            self.agreement.add(outputs[0], {int(exact[0].argmax())})
        if right:
            self.float_hits.add(exact[0], right)

    @property
    def decibels(self) -> dict[str, float]:
        return {name: meter.decibels for name, meter in self._meters.items()}

    @property
    def equal_shares(self) -> dict[str, float]:
        return {name: total / self._images for name, total in self._equal.items()}


def _equal_share(wanted: Array, got: Array) -> float:
    """Lists of different lengths count as wholly different."""
    if wanted.shape != got.shape:
        return 0
    return float((wanted == got).mean()) if got.size else 1
