import json
import shutil
import subprocess
import sys

import pytest


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bittrue", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_the_package_runs_as_the_command(cli):
    for arguments in (["--version"], ["inspect", "missing"]):
        command = [sys.executable, "-m", "bittrue", *arguments]
        run, result = subprocess.run(command, capture_output=True, text=True), cli(*arguments)
        assert (run.returncode, run.stdout, run.stderr) == (result.code, result.out, result.err)


def test_help_loads_no_heavy_library():
    assert imported_by("--help") & {"typer", "numpy", "llvmlite", "onnx", "PIL"} == {"typer"}


def test_running_loads_neither_onnx_nor_its_runtime(project):
    modules = imported_by("run", project.file, project.images[0])
    assert modules & {"numpy", "onnx", "onnxruntime"} == {"numpy"}


def test_eval_prints_its_scores_and_exits_1_after_a_skip(cli, project, tmp_path):
    folder = tmp_path / str(project.logits[0].argmax())
    folder.mkdir()
    shutil.copy(project.images[0], folder)
    result = cli("eval", project.file, tmp_path, "--against", project.source)
    assert result.code == 0
    assert all(text in result.out for text in ("Top-1", "100.0% (float:", "SQNR of logits"))
    (folder / "broken.jpg").touch()
    result = cli("eval", project.file, tmp_path, "--json")
    assert (result.code, json.loads(result.out)["top1"]) == (1, 1.0)
    assert "broken.jpg" in result.err


def test_bench_reports_its_settings(cli, project):
    options = ["--batch", 2, "--threads", 1, "--isa", "portable", "--seconds", 0.001]
    result = json.loads(cli("bench", project.file, *options, "--json").out)
    assert (result["batch"], result["threads"], result["isa"]) == (2, 1, "portable")
    assert "speed of float" in cli("bench", project.file, *options, "--against", project.source).out


@pytest.mark.parametrize("command", ["run", "eval"])
def test_a_float_model_in_place_of_ours_is_named(cli, project, command):
    result = cli(command, project.source, project.photos)
    assert (result.code, result.out) == (2, "")
    assert "float.onnx" in result.err
