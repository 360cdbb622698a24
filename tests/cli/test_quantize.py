import json

import pytest

import bittrue
from tests.report.project import CLASSES

PREPROCESS = ["--resize", "16", "--mean", "0.5,0.5,0.5", "--std", "0.25"]


def test_it_writes_the_file_that_the_python_call_does(cli, project, tmp_path):
    (tmp_path / "classes.txt").write_text("\n".join(CLASSES))
    options = [*PREPROCESS, "--classes", tmp_path / "classes.txt", "-o", tmp_path / "out"]
    result = cli("quantize", project.source, project.photos, *options)
    assert (result.code, result.err) == (0, "")
    assert "SQNR of logits" in result.out
    assert (tmp_path / "out").read_bytes() == project.file.read_bytes()


def test_options_change_a_preset_and_reach_the_quantizer(cli, project, tmp_path):
    options = ["--preprocess", "imagenet", "--resize", "18x20", "--crop", "16", "--winograd", "F2"]
    options += ["--keep", "Conv1=direct", "--json", "-o", tmp_path / "out"]
    summary = json.loads(cli("quantize", project.source, project.photos, *options).out)
    assert (summary["algorithms"]["Conv1"], summary["algorithms"]["Conv2"]) == ("direct", "F2")
    stored = bittrue.load(tmp_path / "out").preprocess
    assert (stored.resize, stored.size, stored.mean) == ((18, 20), (16, 16), (0.485, 0.456, 0.406))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "preprocess"),
        (["--resize", "big"], "--resize takes"),
        (["--resize", "16", "--mean", "124,116,104"], "0..1"),
        (["--resize", "16", "--std", "wide"], "--std takes"),
        ([*PREPROCESS, "--keep", "int16"], "PATTERN=CHOICE"),
        ([*PREPROCESS, "--winograd", "F9"], "F9"),
    ],
)
def test_a_users_error_exits_2_and_leaves_no_file(cli, project, tmp_path, options, message):
    result = cli("quantize", project.source, project.photos, "-o", tmp_path / "out", *options)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert not list(tmp_path.iterdir())


def test_bad_outputs_are_refused_before_the_model_is_read(cli, project, tmp_path):
    model = tmp_path / "model.onnx"
    model.write_text("not read")
    (tmp_path / "link").symlink_to(model)
    for output, message in [
        (model, "is an input"),
        (tmp_path / "link", "is an input"),
        (project.images[0], "is an input"),
        (tmp_path / "absent/out", "no folder"),
        (tmp_path, "is a folder"),
    ]:
        result = cli("quantize", model, project.photos, "-o", output, *PREPROCESS)
        assert result.code == 2
        assert message in result.err
