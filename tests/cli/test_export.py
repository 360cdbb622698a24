import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bittrue
from tests.export.toolchain import output_of, require_target, require_tools
from tests.onnx_models import Builder, small_resnet
from tests.quantized import quantized

EXAMPLE = Path(__file__).parents[2] / "examples" / "classify.c"


def test_the_example_program_classifies_a_photos_pixels(cli, project, tmp_path):
    require_target("x86_64-avx2")
    assert cli("export", project.file, "--target", "x86_64-avx2", "-o", tmp_path / "new").code == 0
    sources = "-Wall", "-Wextra", "-Werror", "-I", "new", EXAMPLE, "new/model.o"
    output_of("clang", *sources, "-o", "classify", cwd=tmp_path)
    Image.fromarray(project.model.preprocess.pixels(project.images[0])).save(tmp_path / "a.ppm")
    lines = np.loadtxt(output_of(tmp_path / "classify", tmp_path / "a.ppm").decode().splitlines())
    best = np.argsort(-project.logits[0])[:5]
    assert lines[:, 0].tolist() == best.tolist()
    assert np.array_equal(lines[:, 1].astype(np.float32), project.logits[0, best])


def test_the_sizes_are_those_of_the_files(cli, project, tmp_path):
    options = "--target", "cortex-m4", "-o", tmp_path, "--name", "net", "--json"
    found = json.loads(cli("export", project.file, *options).out)
    weights = project.model.summary.weight_bytes
    assert weights < found["flash_bytes"] < (tmp_path / "net.o").stat().st_size
    assert found["ram_bytes"] == found["workspace_bytes"] + 3 * 16 * 16 + 4 * 10
    assert f"NET_WORKSPACE_BYTES {found['workspace_bytes']}\n" in (tmp_path / "net.h").read_text()


def test_a_free_size_is_given_and_a_name_stays_text(cli, tmp_path):
    require_tools("clang")
    net = Builder()
    x = net.input('a"*/\n??/é', [1, 3, "h", "w"])
    quantized(net.model(net.conv(x, 3, 4))).save(tmp_path / "m")
    arguments = "export", tmp_path / "m", "--target", "riscv32", "-o", tmp_path
    assert "--size" in cli(*arguments).err
    assert cli(*arguments, "--size", "5x9").code == 0
    assert "MODEL_OUTPUT0_SHAPE {1, 5, 9, 4}" in (tmp_path / "model.h").read_text()
    program = '#include "model.h"\n#include <stdio.h>\nint main(void) { puts(MODEL_INPUT0_NAME); }'
    output_of("clang", "-std=c11", "-xc", "-I.", "-", input=program.encode(), cwd=tmp_path)
    assert output_of(tmp_path / "a.out").decode() == f"{x}\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "z80"], "cortex-m4"),
        (["--target", "riscv32", "--name", "my-model"], "C identifier"),
        (["--target", "riscv32"], "need float: Conv (Conv1)"),
    ],
)
def test_refusals_leave_nothing(cli, tmp_path, options, message):
    quantized(small_resnet(), keep={"Conv1": "float"}).save(tmp_path / "m")
    result = cli("export", tmp_path / "m", *options, "-o", tmp_path / "out")
    assert (result.code, (tmp_path / "out").exists()) == (2, False)
    assert message in " ".join(result.err.split())


def test_a_microcontroller_target_gets_no_winograd():
    model, x = small_resnet((1, 3, 64, 64), width=64), np.ones((1, 3, 64, 64), np.float32)
    chosen = bittrue.quantize(model, x, target="cortex-m4").summary
    assert (chosen.target, set(chosen.algorithms.values())) == ("cortex-m4", {"direct"})
