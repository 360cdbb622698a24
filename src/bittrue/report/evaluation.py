"""Accuracy on a folder of images, against their labels and against the float model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bittrue.arith.lanes import Array
from bittrue.arith.quality import Sqnr
from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.images import find_images
from bittrue.images.labels import Labels, labels_from_file, labels_from_folders
from bittrue.model import Model
from bittrue.reference import Arithmetic
from bittrue.report.float_model import load_float_model
from bittrue.report.progress import Progress
from bittrue.report.running import run_files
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
    float_model = None if against is None else load_float_model(against, model)
    names = [output.name for output in model.get_outputs()]
    ours, theirs, agreement = Tally(), Tally(), Tally()
    meters: dict[str, Sqnr] = defaultdict(Sqnr)
    equal: dict[str, float] = defaultdict(float)
    skipped: dict[str, str] = {}

    def skip(path: Path, error: Error) -> None:
        skipped[str(path)] = str(error)

    for batch in run_files(model, images, skip, progress, cluster, bool(simulator or float_model)):
        outputs, right = batch.outputs, truth.get(batch.path)
        if simulator:
            outputs = simulator.run(batch.feeds, outputs, right)
        if right:
            ours.add(outputs[0], right)
        if float_model:
            exact = float_model(batch.feeds)
            for name, wanted, got in zip(names, exact, outputs, strict=True):
                if name in model.summary.decided_outputs:
                    if got.dtype.kind != "f":
                        equal[name] += _equal_share(wanted, got)
                    continue
                require(
                    wanted.shape == got.shape,
                    f"{against} is another model: {name!r} is {wanted.shape}, not {got.shape}",
                )
                meters[name].add(wanted, got, centre=model.is_classifier)
            if model.is_classifier:
                agreement.add(outputs[0], {int(exact[0].argmax())})
            if right:
                theirs.add(exact[0], right)
    if len(skipped) == len(images):
        raise Error(f"no image in {folder} is readable: {skipped[str(images[0])]}")
    return Evaluation(
        images=len(images) - len(skipped),
        labelled=ours.samples,
        top1=ours.top1,
        top5=ours.top5,
        float_top1=theirs.top1,
        float_top5=theirs.top5,
        agreement=agreement.top1,
        sqnr={name: meter.decibels for name, meter in meters.items()},
        skipped=skipped,
        equal={name: total / (len(images) - len(skipped)) for name, total in equal.items()},
        simulation=simulator.result() if simulator else None,
    )


def _equal_share(wanted: Array, got: Array) -> float:
    """Lists of different lengths count as wholly different."""
    if wanted.shape != got.shape:
        return 0
    return float((wanted == got).mean()) if got.size else 1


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
    count = model.graph.outputs[0].shape[1] or 0
    if labels is not None:
        return labels_from_file(labels, folder, images, count, model.classes)
    try:
        return labels_from_folders(folder, images, count, model.classes)
    except Error as error:
        require(optional, f"{error}; give a label file (--labels) or the float model (--against)")
        return {}
