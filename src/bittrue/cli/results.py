"""What `bittrue run` does with its batches: print their classes, or write their tensors."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bittrue.cli.printing import print_json
from bittrue.errors import require
from bittrue.model import Model
from bittrue.report.samples import Result, naming
from bittrue.report.tables import prediction_table
from bittrue.report.tensor_file import SUFFIXES, stacking
from bittrue.report.terminal import stdout


def print_classes(model: Model, batches: Iterable[Result], top: int, as_json: bool) -> None:
    require(model.is_classifier, "this model is no classifier; write its tensors with -o PATH")
    for batch in batches:
        with naming(batch.path):
            ranked = model.rank_outputs(batch.outputs, top)
        for offset, predictions in enumerate(ranked):
            row = None if batch.first_row is None else batch.first_row + offset
            if as_json:
                classes = [prediction._asdict() for prediction in predictions]
                print_json({"input": str(batch.path), "row": row, "top": classes})
            else:
                name = str(batch.path) if row is None else f"{batch.path}[{row}]"
                stdout.print(prediction_table(name, predictions))


def plan_files(model: Model, inputs: Sequence[Path], output: Path) -> dict[Path, Path]:
    """The file for each input's tensors: `output` itself, or one below it if it is a folder."""
    if output.suffix.lower() in SUFFIXES:
        return dict.fromkeys(inputs, output)
    suffix = ".npy" if len(model.get_outputs()) == 1 else ".npz"
    folders = {path: path.parent.resolve() for path in inputs}
    root = os.path.commonpath(list(folders.values()))
    # An image keeps its suffix, so that cat.jpg and cat.png stay apart.
    targets = {
        path: output / folder.relative_to(root) / (path.name.removesuffix(".npy") + suffix)
        for path, folder in folders.items()
    }
    require(
        len(set(targets.values())) == len(targets),
        f"two inputs would be written to one file in {output}; name a {suffix} file instead",
    )
    return targets


def write_tensors(
    model: Model, batches: Iterable[Result], targets: Mapping[Path, Path], as_json: bool
) -> int:
    """Append each batch's outputs to its input's target. Returns the samples written."""
    names = [tensor.name for tensor in model.get_outputs()]
    total = 0
    for target, group in itertools.groupby(batches, lambda batch: targets[batch.path]):
        start = 0
        with stacking(target, names) as append:
            for batch in group:
                with naming(batch.path):
                    append(batch.outputs)
                stop = start + len(batch.outputs[0])
                if as_json:
                    place = {"output": str(target), "start": start, "stop": stop}
                    print_json({"input": str(batch.path), **place})
                start = stop
        total += start
    return total
