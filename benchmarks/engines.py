"""The engines under test: how each quantizes a model and runs it, through its public calls."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, cast

import numpy as np

import bittrue
from benchmarks.photos import Calibration, Tensor, tensor
from benchmarks.reshaping import reshaped
from benchmarks.suite import INPUT, SUITE
from bittrue.errors import require

Call = Callable[[Tensor], Tensor]
BatchCall = Callable[[Tensor], object]

OURS, FLOAT = "bittrue", "onnxruntime-float"

# What holds OpenVINO to each of our instruction sets, as ONEDNN_MAX_CPU_ISA.
OPENVINO_CAPS = {"avx2": "AVX2", "avx512vnni": "AVX512_CORE_VNNI"}

# The environment that `make benchmark` builds for LiteRT's converter, beside this one.
LITERT_PYTHON = Path(f"{sys.prefix}-litert/bin/python")


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def suffix(self) -> str:
        """The end of its model files' names."""

    @property
    def libraries(self) -> tuple[str, ...]:
        """What quantizing imports, which happens before the clock starts."""

    def quantize(self, source: Path, calibration: Calibration, path: Path) -> None: ...

    def load(self, path: Path, threads: int) -> Call: ...

    def load_for_batches(self, path: Path, threads: int, batch: int) -> list[BatchCall]:
        """Each way that it has to get through a batch."""


@dataclass(frozen=True)
class Bittrue:
    isa: str | None
    name = OURS
    libraries = ("bittrue.model.creation",)

    @property
    def suffix(self) -> str:
        return f".{self.isa or 'host'}.safetensors"

    def quantize(self, source: Path, calibration: Calibration, path: Path) -> None:
        target = self.isa or "host"
        images, preprocess = calibration.images, calibration.preprocess
        bittrue.quantize(source, images, preprocess=preprocess, target=target).save(path)

    def load(self, path: Path, threads: int) -> Call:
        model = bittrue.load(path, isa=self.isa, threads=threads)
        return lambda x: model.run(None, {INPUT: x})[0]

    def load_for_batches(self, path: Path, threads: int, batch: int) -> list[BatchCall]:
        return [self.load(path, threads)]


@dataclass(frozen=True)
class OpenVino:
    preset: str
    cache: Path | None = None  # for its compiled models
    suffix = ".xml"
    libraries = ("nncf", "openvino")

    @property
    def name(self) -> str:
        return f"openvino-{self.preset}"

    def quantize(self, source: Path, calibration: Calibration, path: Path) -> None:
        import nncf
        import openvino

        quantized = nncf.quantize(
            openvino.Core().read_model(source),
            nncf.Dataset(calibration.images, partial(tensor, preprocess=calibration.preprocess)),
            preset=nncf.QuantizationPreset(self.preset),
        )
        openvino.save_model(quantized, path, compress_to_fp16=False)

    def load(self, path: Path, threads: int) -> Call:
        return self._load(path, threads)

    def load_for_batches(self, path: Path, threads: int, batch: int) -> list[BatchCall]:
        """Single samples queued on its streams, and one call on the whole batch."""
        import openvino

        queue = openvino.AsyncInferQueue(self._compile(path, threads, "THROUGHPUT"))

        def stream(x: Tensor) -> None:
            for sample in x[:, None]:
                queue.start_async([sample], share_inputs=True)
            queue.wait_all()

        model = openvino.Core().read_model(path)
        model.reshape([batch, *list(model.input().shape)[1:]])
        return [stream, self._load(model, threads)]

    def _load(self, model: Any, threads: int) -> Call:
        request = self._compile(model, threads, "LATENCY").create_infer_request()
        return lambda x: request.infer([x], share_inputs=True)[0]

    def _compile(self, model: Any, threads: int, hint: str) -> Any:
        import openvino

        options = {"PERFORMANCE_HINT": hint, "INFERENCE_NUM_THREADS": threads}
        if os.environ.get("ONEDNN_MAX_CPU_ISA"):  # or it asks the capped kernels for bfloat16
            options["INFERENCE_PRECISION_HINT"] = "f32"
        if self.cache:
            options["CACHE_DIR"] = str(self.cache)
        return openvino.Core().compile_model(model, "CPU", options)


class _Reader:
    """Calibration samples in the form that ONNX Runtime asks for."""

    def __init__(self, calibration: Calibration) -> None:
        self._feeds = ({INPUT: x} for x in calibration.tensors())

    def get_next(self) -> dict[str, Tensor] | None:
        return next(self._feeds, None)


@dataclass(frozen=True)
class OnnxRuntime:
    name = "onnxruntime-int8"
    suffix = ".onnx"
    libraries = ("onnxruntime.quantization",)

    def quantize(self, source: Path, calibration: Calibration, path: Path) -> None:
        from onnxruntime import quantization

        # Its documented first step: shape inference and graph optimization.
        prepared = path.with_suffix(".prepared.onnx")
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            path,
            _Reader(calibration),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        prepared.unlink()

    def load_for_batches(self, path: Path, threads: int, batch: int) -> list[BatchCall]:
        """A sample for each thread, and one call on the whole batch."""
        whole = self.load(reshaped(path, {0: batch}), threads)
        return [_side_by_side(self.load(path, 1), threads), whole]

    def load(self, path: Path | bytes, threads: int) -> Call:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda x: session.run(None, {INPUT: x})[0]


@dataclass(frozen=True)
class Ncnn:
    """In float: its int8 tools are not in its wheel, so `quantize` only converts."""

    name = "ncnn-float"
    suffix = ".param"
    libraries = ()

    def quantize(self, source: Path, calibration: Calibration, path: Path) -> None:
        shape = ",".join(map(str, next(calibration.tensors()).shape))
        pnnx = str(distribution("pnnx").locate_file("pnnx/pnnx"))
        with TemporaryDirectory() as folder:  # it leaves many files beside its input
            link = Path(folder) / "model.onnx"
            link.symlink_to(source.resolve())
            command = [pnnx, link.name, f"inputshape=[{shape}]", "fp16=0"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            for suffix in (".bin", ".param"):
                shutil.move(link.with_suffix(f".ncnn{suffix}"), path.with_suffix(suffix))

    def load(self, path: Path, threads: int) -> Call:
        import ncnn

        net = ncnn.Net()
        net.opt.num_threads = threads
        failed = net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin")))
        require(not failed, f"ncnn cannot load {path}")

        def call(x: Tensor) -> Tensor:
            planes = np.ascontiguousarray(x[0])
            with net.create_extractor() as extractor:
                extractor.input(net.input_names()[0], ncnn.Mat(planes).clone())
                outputs = [np.array(extractor.extract(name)[1]) for name in net.output_names()]
            return outputs[0][None]

        return call

    def load_for_batches(self, path: Path, threads: int, batch: int) -> list[BatchCall]:
        return [_side_by_side(self.load(path, threads), 1)]


@dataclass(frozen=True)
class LiteRt:
    """On XNNPACK. Its converter reads PyTorch and not ONNX, so it has only the suite's models."""

    name = "litert-int8"
    suffix = ".tflite"
    libraries = ()

    def quantize(self, source: Path, calibration: Calibration, path: Path) -> None:
        require(source.stem in SUITE, "it converts only the suite's models")
        script = Path(__file__).with_name("litert_converter.py")
        with TemporaryDirectory() as folder:
            samples = Path(folder) / "samples.npy"
            np.save(samples, list(calibration.tensors()))
            command = [LITERT_PYTHON, "-I", script, SUITE[source.stem], samples, path]
            run = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        require(run.returncode == 0, run.stderr.strip().rpartition("\n")[2] or "its converter died")

    def load(self, path: Path, threads: int) -> Call:
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(str(path), num_threads=threads)
        interpreter.allocate_tensors()
        (given,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()

        def call(x: Tensor) -> Tensor:
            interpreter.set_tensor(given["index"], x)
            interpreter.invoke()
            logits: Tensor = interpreter.get_tensor(result["index"])
            return logits

        return call

    def load_for_batches(self, path: Path, threads: int, batch: int) -> list[BatchCall]:
        """A sample for each thread, and all threads on each sample."""
        local = threading.local()  # an interpreter serves one thread

        def call(x: Tensor) -> Tensor:
            if not hasattr(local, "call"):
                local.call = self.load(path, 1)
            return cast(Call, local.call)(x)

        return [_side_by_side(call, threads), _side_by_side(self.load(path, threads), 1)]


def _side_by_side(call: Call, threads: int) -> BatchCall:
    pool = ThreadPoolExecutor(threads)
    return lambda x: list(pool.map(call, x[:, None]))


def contenders(isa: str | None) -> list[Engine]:
    """Us, then the peers. Of those, only OpenVINO can be held to an instruction set."""
    engines: list[Engine] = [Bittrue(isa), OpenVino("performance"), OpenVino("mixed")]
    if isa is None:
        engines.append(OnnxRuntime())
        if find_spec("ncnn") and find_spec("pnnx"):
            engines.append(Ncnn())
        if find_spec("ai_edge_litert") and LITERT_PYTHON.exists():
            engines.append(LiteRt())
    return engines
