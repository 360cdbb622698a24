"""QDQ models, as ONNX Runtime's own quantizer writes them."""

from types import SimpleNamespace

import onnx

from tests.quantized import samples


def in_qdq_form(model, folder, signed=False, per_channel=False):
    """The path of the quantized model."""
    # Not at the top, where it would come before bittrue has turned telemetry off.
    from onnxruntime.quantization import QuantType, quantize_static

    feeds = iter(samples(model, 8))
    onnx.save(model, folder / "float.onnx")
    quantize_static(
        folder / "float.onnx",
        folder / "qdq.onnx",
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        per_channel=per_channel,
        activation_type=QuantType.QInt8 if signed else QuantType.QUInt8,
    )
    return folder / "qdq.onnx"


def run_as_written(model, feeds):
    """Without ONNX Runtime's fused integer kernels, which saturate on some CPUs."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
