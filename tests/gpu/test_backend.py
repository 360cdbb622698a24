import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import bittrue
from bittrue.gpu import GpuExecutor, require_device
from bittrue.model.selfcheck import require_sound_gpu
from tests.onnx_models import small_resnet
from tests.report.project import project

__all__ = ["project"]

NO_GPU = os.environ | {"TRITON_INTERPRET": "0", "CUDA_VISIBLE_DEVICES": ""}


def python(*arguments, **environment):
    command, root = [sys.executable, *map(str, arguments)], Path(__file__).parents[2]
    return subprocess.run(
        command, env=NO_GPU | environment, cwd=root, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles_and_convolutions_use_tensor_cores(capability, tmp_path):
    result = python("-m", "tests.gpu.compile_all", capability, TRITON_CACHE_DIR=str(tmp_path))
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    assert found.keys() == {
        *("convolve", "transform_input", "transform_output", "slide"),
        *("pool_map", "combine", "interpolate", "fetch", "move", "convert", "softmax"),
    }
    assert all(any("mma" in mark for mark in marks) for marks in found["convolve"])
    waits = {"griddepcontrol.wait" in marks for each in found.values() for marks in each}
    assert waits == {capability == 90}
    assert "16x2" not in result.stdout
    assert ("h<4>" in result.stdout) == (capability == 90), "a packed addition was taken apart"
    aligned = " ".join(found["convolve"][-1])
    assert "cp.async" in aligned
    assert ("wgmma" in aligned) == (capability == 90)


def test_a_loaded_model_runs_and_classifies(project):
    model = bittrue.load(project.file, backend="cuda")
    first, second = (model.run(None, {"x": project.x[n : n + 2]})[0] for n in (0, 2))
    assert np.array_equal(np.concatenate([first, second]), project.logits[:4])
    assert model.classify(project.images[:1]) == project.model.classify(project.images[:1])
    with pytest.raises(bittrue.Error, match="'x' holds NaN"):
        model.run(None, {"x": project.x[:1] * np.inf})
    assert np.array_equal(model.run(None, {"x": project.x[:1]})[0], project.logits[:1])


def test_a_gpu_that_computes_wrongly_is_refused(project, monkeypatch):
    require_sound_gpu.cache_clear()
    monkeypatch.setattr("bittrue.gpu.plan.epilogue.MAGIC_BITS", 0x4B400001)
    with pytest.raises(bittrue.Error, match="wrong results in its self-check"):
        bittrue.load(project.file, backend="cuda")


def test_a_tensor_is_read_in_place(project):
    device = require_device()
    executor, x = (
        GpuExecutor(project.model.graph, device),
        torch.tensor(project.x[:1], device=device),
    )
    (result,) = executor.run([x])
    assert np.array_equal(result.cpu().numpy(), project.logits[:1])
    assert executor._addresses.tolist() == [x.data_ptr(), result.data_ptr()]
    with pytest.raises(bittrue.Error, match="must hold floats"):
        executor.run([x.int()])


def test_the_cpu_back_end_refuses_a_gpu_tensor(project):
    class OnGpu:
        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(bittrue.Error, match="cuda back end"):
        project.model.run(None, {"x": OnGpu()})


@pytest.mark.parametrize(
    ("setup", "message"),
    [("sys.modules['triton'] = None", "needs triton"), ("", "NVIDIA GPU|CUDA build")],
)
def test_what_is_missing_is_named(project, setup, message):
    code = f"import sys, bittrue\n{setup}\nbittrue.load(sys.argv[1], backend='cuda')"
    last = python("-c", code, project.file).stderr.splitlines()[-1]
    assert last.startswith("bittrue.errors.Error")
    assert any(part in last for part in message.split("|"))


def test_the_cuda_target_keeps_usual_layers_direct():
    model, x = small_resnet((1, 3, 64, 64), width=64), np.ones((1, 3, 64, 64), np.float32)
    assert set(bittrue.quantize(model, x, target="cuda").summary.algorithms.values()) == {"direct"}
