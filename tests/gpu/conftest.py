"""Without a GPU, Triton's interpreter runs the kernels. It must be chosen before they load."""

import os

import pytest

torch = pytest.importorskip("torch", reason="the cuda back end is not tested: it needs PyTorch")
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton", reason="the cuda back end is not tested: it needs Triton")


@pytest.fixture(autouse=True)
def few_tasks(monkeypatch):
    """The interpreter's time goes by tasks, whatever their size."""
    if not torch.cuda.is_available():
        monkeypatch.setattr("bittrue.gpu.plan.tiles.WARP", 512)
