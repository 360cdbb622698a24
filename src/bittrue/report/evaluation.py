"""Accuracy on a folder of images, against their labels and against the float model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.images import find_images
from bittrue.images.labels import Labels, labels_from_file, labels_from_folders
from bittrue.model import Model
from bittrue.reference import Arithmetic
from bittrue.report.comparison import Comparison
from bittrue.report.progress import Progress
from bittrue.report.running import run_files
from bittrue.report.samples import Skipped
from bittrue.report.simulation import Simulation, Simulator
from bittrue.report.tally import Tally


@dataclass(frozen=True)
class Evaluation:
    """Shares are in 0..1, and None without the labels or the float model that they need.

    Attributes:
        images: How many were run.
        labelled: How many of those have a label, and so count towards top-1 and top-5.
        agreement: The share of images whose first class is the float model's.
        sqnr: Decibels for each output; a classifier's are taken about each image's mean.
        skipped: The reason for each image that could not be read, by its path.
        equal: For each output of indices or flags, the share of its values that are float's.
        simulation: Set if another circuit was asked for. The other figures are then that circuit's.
    """

    images: int
    labelled: int
    top1: float | None
    top5: float | None
    float_top1: float | None
    float_top5: float | None
    agreement: float | None
    sqnr: dict[str, float]
    skipped: dict[str, str]
    equal: dict[str, float] = field(default_factory=dict)
    simulation: Simulation | None = None


def evaluate(
    model: Model,
    folder: PathLike,
    labels: PathLike | None = None,
    against: PathLike | None = None,
    progress: Progress | None = None,
    accumulator_bits: int | None = None,
    overflow: str = "wrap",
    rounding: str = "half_even",
    cluster: str | None = None,
) -> Evaluation:
    """Run a model on a folder's images.

    Args:
        labels: A label file. Without one, the subfolders' names are the labels.
        against: The float ONNX model, for agreement and SQNR. With it, labels are optional.
        accumulator_bits, overflow, rounding: A circuit to simulate beside the stored model, as in
            `Model.trace`. With one, labels are optional too.
        cluster: A Dask scheduler's address. The float model and a simulated circuit still run here.
    """
    arithmetic = Arithmetic(accumulator_bits, overflow, rounding)
    simulator = None if arithmetic.is_stored else Simulator(model, arithmetic)
    images = find_images(folder)
    truth = _truth(
        model, Path(folder), images, labels, optional=against is not None or simulator is not None
    )
    comparison = None if against is None else Comparison(model, against)
    ours, skipped, keep_feeds = Tally(), Skipped(), bool(simulator or comparison)
    for batch in run_files(model, images, skipped.add, progress, cluster, keep_feeds):
        outputs, right = batch.outputs, truth.get(batch.path)
        if simulator:
            outputs = simulator.run(batch.feeds, outputs, right)
        if right:
            ours.add(outputs[0], right)
        if comparison:
            comparison.add(batch.feeds, outputs, right)
    skipped.require_rest(images, folder)
    return Evaluation(
        images=len(images) - len(skipped),
        labelled=ours.samples,
        top1=ours.top1,
        top5=ours.top5,
        float_top1=comparison.float_hits.top1 if comparison else None,
        float_top5=comparison.float_hits.top5 if comparison else None,
        agreement=comparison.agreement.top1 if comparison else None,
        sqnr=comparison.decibels if comparison else {},
        skipped={**skipped},
        equal=comparison.equal_shares if comparison else {},
        simulation=simulator.result() if simulator else None,
    )


def _truth(
    model: Model, folder: Path, images: Sequence[Path], labels: PathLike | None, optional: bool
) -> Labels:
    if not model.is_classifier:
        require(
            optional and labels is None,
            "this model is no classifier, so labels cannot score it; "
            "compare it with its float model (--against)",
        )
        return {}
    count = model.outline.class_count
    if labels is not None:
        return labels_from_file(labels, folder, images, count, model.classes)
    try:
        return labels_from_folders(folder, images, count, model.classes)
    except Error as error:
        require(optional, f"{error}; give a label file (--labels) or the float model (--against)")
        return {}
