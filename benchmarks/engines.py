"""The engines under test: how each quantizes a model and runs it, through its public calls."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import bittrue
from benchmarks.photos import PRESET, Tensor, tensor
from benchmarks.suite import INPUT
from bittrue.images import find_images

Call = Callable[[Tensor], Tensor]

# What holds OpenVINO to each of our instruction sets, as ONEDNN_MAX_CPU_ISA.
OPENVINO_CAPS = {"avx2": "AVX2", "avx512vnni": "AVX512_CORE_VNNI"}


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def suffix(self) -> str:
        """The end of its model files' names."""

    @property
    def libraries(self) -> tuple[str, ...]:
        """What quantizing imports, which happens before the clock starts."""

    def quantize(self, source: Path, calibration: Path, path: Path) -> None: ...

    def load(self, path: Path, threads: int) -> Call: ...


@dataclass(frozen=True)
class Bittrue:
    isa: str | None
    name = "bittrue"
    libraries = ("onnx", "onnxruntime")

    @property
    def suffix(self) -> str:
        return f".{self.isa or 'host'}.safetensors"

    def quantize(self, source: Path, calibration: Path, path: Path) -> None:
        target = self.isa or "host"
        bittrue.quantize(source, calibration, preprocess=PRESET, target=target).save(path)

    def load(self, path: Path, threads: int) -> Call:
        model = bittrue.load(path, isa=self.isa, threads=threads)
        return lambda x: model.run(None, {INPUT: x})[0]


@dataclass(frozen=True)
class OpenVino:
    preset: str
    suffix = ".xml"
    libraries = ("nncf", "openvino")

    @property
    def name(self) -> str:
        return f"openvino-{self.preset}"

    def quantize(self, source: Path, calibration: Path, path: Path) -> None:
        import nncf
        import openvino

        quantized = nncf.quantize(
            openvino.Core().read_model(source),
            nncf.Dataset(find_images(calibration), tensor),
            preset=nncf.QuantizationPreset(self.preset),
        )
        openvino.save_model(quantized, path, compress_to_fp16=False)

    def load(self, path: Path, threads: int) -> Call:
        import openvino

        options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
        return lambda x: request.infer([x], share_inputs=True)[0]


class _Reader:
    """Calibration samples in the form that ONNX Runtime asks for."""

    def __init__(self, folder: Path) -> None:
        self._feeds = ({INPUT: tensor(image)} for image in find_images(folder))

    def get_next(self) -> dict[str, Tensor] | None:
        return next(self._feeds, None)


@dataclass(frozen=True)
class OnnxRuntime:
    name = "onnxruntime-int8"
    suffix = ".onnx"
    libraries = ("onnxruntime.quantization",)

    def quantize(self, source: Path, calibration: Path, path: Path) -> None:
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

    def load(self, path: Path, threads: int) -> Call:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda x: session.run(None, {INPUT: x})[0]
