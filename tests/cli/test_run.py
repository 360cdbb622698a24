import json
import shutil

import numpy as np
import pytest

from tests.onnx_models import one_node
from tests.quantized import quantized


def json_lines(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_each_image_gets_the_classes_of_classify(cli, project):
    lines = json_lines(cli("run", project.file, project.photos, "--top", 3, "--json"))
    assert [line["input"] for line in lines] == [str(image) for image in project.images]
    expected = project.model.classify(project.images, top=3)
    assert [line["top"] for line in lines] == [[each._asdict() for each in top] for top in expected]


def test_the_table_names_the_best_class_first(cli, project):
    result = cli("run", project.file, project.images[0], "--top", 1)
    assert (result.code, result.err) == (0, "")
    assert result.out.rstrip().endswith(f"class {project.logits[0].argmax()}")


def test_an_array_gets_a_line_for_each_row(cli, project, tmp_path):
    np.save(tmp_path / "x.npy", np.concatenate([project.x] * 2))
    lines = json_lines(cli("run", project.file, tmp_path / "x.npy", "--json"))
    assert [line["row"] for line in lines] == list(range(24))
    assert [line["top"][0]["index"] for line in lines] == project.logits.argmax(1).tolist() * 2


def test_unreadable_images_are_skipped_and_counted(cli, project, tmp_path):
    (tmp_path / "a[red]\x1b.jpg").write_text("no photo")
    shutil.copy(project.images[0], tmp_path / "b.png")
    result = cli("run", project.file, tmp_path, "--json")
    assert (result.code, len(json_lines(result))) == (1, 1)
    assert r"a[red]\x1b.jpg" in result.err
    assert "1 unreadable image" in result.err


def test_tensors_are_stacked_in_one_file(cli, project, tmp_path):
    np.save(tmp_path / "x.npy", project.x[1:])
    inputs = [project.images[0], tmp_path / "x.npy"]
    lines = json_lines(cli("run", project.file, *inputs, "-o", tmp_path / "y.npy", "--json"))
    assert [(line["start"], line["stop"]) for line in lines] == [(0, 1), (1, 12)]
    assert np.array_equal(np.load(tmp_path / "y.npy"), project.logits)


def test_a_folder_gets_a_file_for_each_input(cli, project, tmp_path):
    assert cli("run", project.file, project.photos, "-o", tmp_path / "new/out").code == 0
    rows = [np.load(tmp_path / f"new/out/{image.name}.npy") for image in project.images]
    assert np.array_equal(np.concatenate(rows), project.logits)


def test_a_long_array_is_cut_only_between_samples(cli, tmp_path):
    model = quantized(one_node("Softmax", [3, 4], axis=0))
    model.save(tmp_path / "model")
    x = np.random.default_rng(0).standard_normal((60, 4), np.float32)
    np.save(tmp_path / "x.npy", x)
    assert cli("run", tmp_path / "model", tmp_path / "x.npy", "-o", tmp_path / "y.npy").code == 0
    assert np.array_equal(np.load(tmp_path / "y.npy"), model.run(None, {"x": x})[0])


@pytest.mark.parametrize(
    "write",
    [
        lambda path: np.save(path, np.zeros((1, 3, 9, 9), np.float32)),
        lambda path: np.save(path, np.zeros((3, 16, 16), np.float32)),
        lambda path: np.save(path, np.full((1, 3, 16, 16), np.nan, np.float32)),
        lambda path: path.write_text("no array"),
        lambda path: path.touch(),
        lambda path: None,
    ],
)
def test_a_bad_array_is_named_and_the_old_output_stays(cli, project, tmp_path, write):
    write(tmp_path / "bad.npy")
    (tmp_path / "y.npy").write_text("old")
    inputs = [project.images[0], tmp_path / "bad.npy"]
    result = cli("run", project.file, *inputs, "-o", tmp_path / "y.npy")
    assert result.code == 2
    assert "bad.npy" in result.err
    assert (tmp_path / "y.npy").read_text() == "old"
