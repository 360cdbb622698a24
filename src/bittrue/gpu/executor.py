"""Running an integer graph on the GPU: one CUDA graph for each shape of batch."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from bittrue.errors import Error, require
from bittrue.gpu.kernels.language import is_interpreted
from bittrue.gpu.plan import launch_all
from bittrue.gpu.plan.context import Buffer, Context, Launcher
from bittrue.gpu.tuning import launch
from bittrue.graph import Graph, Shape

REMEMBERED_SHAPES = 8  # each holds the device memory of its maps
LEAST_CAPABILITY = (8, 0)
_LOCK = threading.Lock()  # Triton's tuner serves one thread at a time


def require_device() -> str:
    """The current GPU; or the CPU, where Triton's interpreter stands in for one."""
    if is_interpreted():
        return "cpu"
    require(torch.version.cuda, "the cuda back end needs a CUDA build of PyTorch, and this is none")
    require(torch.cuda.is_available(), "the cuda back end finds no NVIDIA GPU, or no driver for it")
    require(
        torch.cuda.get_device_capability() >= LEAST_CAPABILITY,
        f"the cuda back end needs compute capability 8.0, unlike {torch.cuda.get_device_name()}",
    )
    return f"cuda:{torch.cuda.current_device()}"


class _Replay:
    """The first call runs as it goes, which compiles and tunes. The second is captured."""

    def __init__(self, context: Context) -> None:
        self.context, self._captured = context, None

    def __call__(self) -> None:
        if self._captured is not None:
            self._captured.replay()
            return
        self._launch()
        if self.context.device != "cpu":
            captured = torch.cuda.CUDAGraph()
            with torch.cuda.graph(captured, capture_error_mode="thread_local"):
                self._launch()
            self._captured = captured

    def _launch(self) -> None:
        try:
            launch_all(self.context)
        finally:
            self.context.maps.clear()


class GpuExecutor:
    """It gives NumPy arrays for NumPy arrays, and PyTorch tensors for tensors on the GPU."""

    def __init__(self, graph: Graph, device: str, launcher: Launcher = launch) -> None:
        self.graph, self._device = graph, device
        constants: dict[Hashable, Any] = {}
        addresses = torch.zeros(len(graph.ports), dtype=torch.int64, device=device)
        faults = torch.zeros(len(graph.operators) + 1, dtype=torch.int32, device=device)

        def plan(shapes: tuple[Shape, ...], samples: int) -> _Replay:
            bound = graph.bind(shapes)
            return _Replay(
                Context(graph, bound, samples, device, launcher, constants, addresses, faults)
            )

        self._replay: Callable[..., _Replay] = lru_cache(REMEMBERED_SHAPES)(plan)

    def run(self, batches: Sequence[Any]) -> list[Any]:
        try:
            with _LOCK, torch.cuda.device(-1 if self._device == "cpu" else self._device):
                outputs = self._run([self._on_device(*pair) for pair in enumerate(batches)])
        except torch.OutOfMemoryError as error:
            raise Error("the GPU has too little free memory; use a smaller batch") from error
        if all(isinstance(batch, np.ndarray) for batch in batches):
            return [output.cpu().numpy() for output in outputs]
        return outputs

    def _on_device(self, index: int, batch: Any) -> Buffer:
        port = self.graph.inputs[index]
        if isinstance(batch, np.ndarray):
            return torch.from_numpy(np.require(batch, port.dtype, ["C", "W"])).to(self._device)
        tensor = torch.from_dlpack(batch)
        require(
            tensor.is_floating_point() and tensor.device == torch.device(self._device),
            f"input {port.name!r} must hold floats on {self._device}, "
            f"not {tensor.dtype} on {tensor.device}",
        )
        return tensor.float().contiguous()

    def _run(self, arrays: list[Buffer]) -> list[Buffer]:
        graph = self.graph
        samples, shapes = graph.sample_shapes(arrays)
        replay = self._replay(shapes, samples)
        context = replay.context
        for tensor in graph.ports[len(arrays) :]:
            first, *rest = context.shapes[tensor]
            kind = getattr(torch, tensor.dtype)
            arrays.append(torch.empty((samples * first, *rest), dtype=kind, device=self._device))
        context.addresses.copy_(torch.tensor([array.data_ptr() for array in arrays]))
        replay()
        faults = context.faults.cpu().numpy()  # which also waits for the kernels
        if faults.any():
            layer = graph.operators[int(faults.argmax())]
            context.faults.zero_()
            raise Error(f"{layer.input.name!r} holds NaN or infinity")
        return [arrays[graph.ports.index(tensor)] for tensor in graph.outputs]
