import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

import bittrue
from bittrue.report import evaluate
from tests.onnx_models import small_resnet
from tests.report.project import CLASSES

# Where each photo's label comes in the model's ranking: 6 are first, and 9 in the first five.
RANKS = [0] * 6 + [1, 3, 4, 5, 7, 9]


@pytest.fixture
def labels(project):
    order = np.argsort(-project.logits, kind="stable")
    return {image: order[row, RANKS[row]] for row, image in enumerate(project.images)}


@pytest.mark.parametrize(
    ("header", "line"),
    [("", "{} {}\n"), ("", "{},{}\n"), ("\ufefffile;label\r\n", "{};class {}\r\n")],
)
def test_label_files_give_the_same_score(project, labels, tmp_path, header, line):
    text = header + "".join(line.format(image.name, label) for image, label in labels.items())
    (tmp_path / "labels").write_bytes(text.encode())
    result = evaluate(project.model, project.photos, labels=tmp_path / "labels")
    assert (result.images, result.labelled, result.top1, result.top5) == (12, 12, 0.5, 0.75)
    assert (result.agreement, result.sqnr) == (None, {})


def test_class_folders_give_that_score_too(project, labels, tmp_path):
    for image, label in labels.items():
        (tmp_path / CLASSES[label]).mkdir(exist_ok=True)
        shutil.copy(image, tmp_path / CLASSES[label])
    shutil.copy(project.images[0], tmp_path / "unlabelled.png")
    (tmp_path / "broken.jpg").write_text("no photo")
    result = evaluate(project.model, tmp_path)
    assert (result.images, result.labelled, result.top1, result.top5) == (13, 12, 0.5, 0.75)
    assert list(result.skipped) == [str(tmp_path / "broken.jpg")]


def test_the_float_model_gives_agreement_and_the_sqnr_of_centred_logits(project):
    session = onnxruntime.InferenceSession(project.source)
    exact = np.concatenate([session.run(None, {"x": x[None]})[0] for x in project.x])
    ratio = exact.var(axis=1).sum() / (project.logits - exact).var(axis=1).sum()
    result = evaluate(project.model, project.photos, against=project.source)
    assert result.sqnr == {"logits": pytest.approx(10 * np.log10(ratio), abs=0.01)}
    assert result.agreement == np.mean(exact.argmax(1) == project.logits.argmax(1))
    assert result.top1 is None


def test_nothing_to_compare_with_is_an_error(project):
    with pytest.raises(bittrue.Error, match=r"--labels.*--against"):
        evaluate(project.model, project.photos)


def test_another_float_model_is_refused(project, tmp_path):
    onnx.save(small_resnet(classes=7), tmp_path / "other.onnx")
    with pytest.raises(bittrue.Error, match=r"other\.onnx is another model"):
        evaluate(project.model, project.photos, against=tmp_path / "other.onnx")
