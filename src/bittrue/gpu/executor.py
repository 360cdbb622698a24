"""Running an integer graph on the GPU: one CUDA graph for each shape of batch."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch

from bittrue.errors import Error, require
from bittrue.gpu import tuning
from bittrue.gpu.kernels.language import INTERPRETED
from bittrue.gpu.plan import launch_all, most_samples
from bittrue.gpu.plan.context import Buffer, Context
from bittrue.graph import Graph, Shape

REMEMBERED_SHAPES = 8  # each holds the device memory of its maps
LEAST_CAPABILITY = (8, 0)
_LOCK = threading.Lock()  # Triton's tuner serves one thread at a time


def require_device() -> str:
    """The current GPU; or the CPU, where Triton's interpreter stands in for one."""
    if INTERPRETED:
        return "cpu"
    require(torch.version.cuda, "the cuda back end needs a CUDA build of PyTorch, and this is none")
    require(torch.cuda.is_available(), "the cuda back end finds no NVIDIA GPU, or no driver for it")
    require(
        torch.cuda.get_device_capability() >= LEAST_CAPABILITY,
        f"the cuda back end needs compute capability 8.0, unlike {torch.cuda.get_device_name()}",
    )
    return f"cuda:{torch.cuda.current_device()}"


def _prepare(context: Context) -> Callable[[], None]:
    """Compile, tune and capture a batch's launches. The ports' addresses must be in place."""
    if INTERPRETED:
        return partial(launch_all, context, tuning.run)
    with tuning.compiling() as compile_only:
        launch_all(context, compile_only)
    launch_all(context, tuning.run)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured, capture_error_mode="thread_local"):
        launch_all(context, tuning.run)
    return captured.replay  # type: ignore[no-any-return]


@dataclass
class _Batch:
    """What is kept for one shape and number of samples."""

    context: Context
    outputs: list[tuple[Shape, Any]]  # the shape and type of each port that is no input
    most_samples: int
    replay: Callable[[], None] | None = None


class GpuExecutor:
    """It gives NumPy arrays for NumPy arrays, and PyTorch tensors for tensors on the GPU."""

    def __init__(self, graph: Graph, device: str) -> None:
        self.graph, self._device = graph, torch.device(device)
        constants: dict[Hashable, Any] = {}
        # Kernels reach pinned memory directly, which saves a copy each way.
        is_gpu = self._device.type == "cuda"
        addresses = torch.zeros(len(graph.ports), dtype=torch.int64, pin_memory=is_gpu)
        faults = torch.zeros(len(graph.operators), dtype=torch.int32, pin_memory=is_gpu)
        shared = constants, addresses, addresses.to(device, copy=True), faults
        self._addresses, self._faults = addresses.numpy(), faults.numpy()
        self._results = [graph.ports.index(tensor) for tensor in graph.outputs]

        def plan(samples: int, shapes: tuple[Shape, ...]) -> _Batch:
            bound = graph.bind(shapes)
            outputs = [
                ((samples * bound[port][0], *bound[port][1:]), getattr(torch, port.dtype))
                for port in graph.ports[len(graph.inputs) :]
            ]
            context = Context(graph, bound, samples, device, *shared)
            return _Batch(context, outputs, most_samples(graph, bound))

        self._batch: Callable[..., _Batch] = lru_cache(REMEMBERED_SHAPES)(plan)

    def run(self, batches: Sequence[Any]) -> list[Any]:
        try:
            with _LOCK, torch.cuda.device(-1 if self._device.type == "cpu" else self._device.index):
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
        tensor = batch if isinstance(batch, torch.Tensor) else torch.from_dlpack(batch)
        if not tensor.is_floating_point() or tensor.device != self._device:
            raise Error(
                f"input {port.name!r} must hold floats on {self._device}, "
                f"not {tensor.dtype} on {tensor.device}"
            )
        return tensor.float().contiguous()

    def _run(self, arrays: list[Buffer]) -> list[Buffer]:
        batch = self._batch(*self.graph.sample_shapes(arrays))
        if batch.context.samples > batch.most_samples:
            sizes = (batch.most_samples * (tensor.shape[0] or 1) for tensor in self.graph.inputs)
            parts = zip(*map(torch.split, arrays, sizes), strict=True)
            return list(map(torch.cat, zip(*(self._run([*part]) for part in parts), strict=True)))
        for shape, kind in batch.outputs:
            arrays.append(torch.empty(shape, dtype=kind, device=self._device))
        self._addresses[:], self._faults[:] = [array.data_ptr() for array in arrays], 0
        try:
            batch.replay = batch.replay or _prepare(batch.context)
            batch.replay()
        finally:  # the next call must not change the addresses under a kernel
            if self._device.type == "cuda":
                torch.cuda.current_stream(self._device).synchronize()
        if self._faults.any():
            layer = self.graph.operators[int(self._faults.argmax())]
            raise Error(f"{layer.input.name!r} holds NaN or infinity")
        return [arrays[index] for index in self._results]
