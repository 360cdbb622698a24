import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bittrue
from tests.onnx_models import small_resnet

EXAMPLE = Path(__file__).parents[2] / "examples" / "check_trace.py"


def load(folder, layer, name):
    return np.load(folder / layer["arrays"][name]["npy"])


def test_the_files_hold_the_trace(cli, project, tmp_path):
    result = cli("trace", project.file, project.images[0], "-o", tmp_path, "--json")
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert json.loads(result.out) == manifest
    trace = project.model.trace(project.model.prepare(project.images[0]))
    assert [layer["name"] for layer in manifest["layers"]] == list(trace)
    for layer, record in zip(manifest["layers"], trace.values(), strict=True):
        assert np.array_equal(load(tmp_path, layer, "output"), record.output)
        assert layer["saturated_low"] == record.saturated_low
        assert layer["saturated_high"] == record.saturated_high
        for name, entry in layer["arrays"].items():
            words = load(tmp_path, layer, name).view(f"uint{entry['bits']}").ravel()
            lines = (tmp_path / entry["hex"]).read_text().splitlines()
            assert lines == [f"{word:0{entry['bits'] // 4}x}" for word in words.tolist()]


def test_the_softmax_behind_classify_is_traced(cli, project, tmp_path):
    result = cli("trace", project.file, project.images[0], "-o", tmp_path, "--json")
    _, softmax, last = json.loads(result.out)["classify"]
    assert {"difference", "power", "term", "total", "reciprocal"} <= softmax["arrays"].keys()
    ((best,),) = project.model.classify(project.images[:1], top=1)
    assert load(tmp_path, last, "output")[0, best.index] == best.probability


def test_a_narrow_accumulator_runs_beside_the_wide_one(cli, project, tmp_path):
    np.savez(tmp_path / "x.npz", x=project.x)
    folder, options = tmp_path / "trace", ("--accumulator-bits", 12, "--overflow", "saturate")
    result = cli("trace", project.file, tmp_path / "x.npz", "-o", folder, *options)
    manifest = json.loads((folder / "manifest.json").read_text())
    stem = manifest["layers"][1]
    sums, wide = load(folder, stem, "sums"), load(folder, stem, "wide_sums")
    assert (sums.min(), sums.max()) == (-2048, 2047)
    assert stem["overflows"] == np.count_nonzero(sums != wide)
    assert manifest["first_overflow"] == stem["name"]
    assert manifest["wide_top1"] == project.logits.argmax(1).tolist()
    assert "First overflow" in result.out


def test_eval_names_the_first_overflow(cli, project):
    arguments = "eval", project.file, project.photos, "--accumulator-bits", 12
    first = json.loads(cli(*arguments, "--json").out)["simulation"]["first_overflow"]
    assert first == project.model.graph.operators[1].name
    assert f"First overflow {first}" in " ".join(cli(*arguments).out.split())


@pytest.mark.parametrize("tile", ["F2", "F4", "F4i"])
def test_the_example_reproduces_direct_and_winograd_layers(cli, project, tmp_path, tile):
    source = small_resnet((1, 3, 14, 10))
    for number, node in enumerate(source.graph.node):
        node.name = f"../../{number}/\0*"
    x = project.x[:, :, :14, :10]
    bittrue.quantize(source, [x], winograd=tile).save(tmp_path / "model")
    np.save(tmp_path / "x.npy", x[:2])
    folder = tmp_path / "trace"
    assert cli("trace", tmp_path / "model", tmp_path / "x.npy", "-o", folder).code == 0
    assert {path.name for path in tmp_path.iterdir()} == {"model", "x.npy", "trace"}

    def check():
        return subprocess.run([sys.executable, EXAMPLE, folder], capture_output=True, text=True)

    result = check()
    assert result.returncode == 0
    assert "Convolution matches" in result.stdout
    assert "Winograd matches" in result.stdout
    gains = next(folder.glob("*_Winograd/gain.hex"))
    gains.write_text("00000000\n" * len(gains.read_text().split()))
    assert "Winograd differs in gained" in check().stdout


def test_a_folder_with_files_is_left_alone(cli, project, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    for output in tmp_path, tmp_path / "manifest.json":
        result = cli("trace", project.file, project.images[0], "-o", output)
        assert (result.code, "is already there" in result.err) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("nan.npy", (), "NaN"),
        ("absent.npy", (), "no file"),
        ("broken.npz", (), "no readable .npz"),
        ("nan.npy", ("--accumulator-bits", 65), "2 to 64 bits"),
        ("nan.npy", ("--rounding", "up"), "choose one of"),
    ],
)
def test_a_failure_leaves_no_folder(cli, project, tmp_path, name, options, message):
    np.save(tmp_path / "nan.npy", project.x * np.nan)
    (tmp_path / "broken.npz").write_text("no archive")
    result = cli("trace", project.file, tmp_path / name, "-o", tmp_path / "trace", *options)
    assert (result.code, message in result.err) == (2, True)
    assert {path.name for path in tmp_path.iterdir()} == {"nan.npy", "broken.npz"}
