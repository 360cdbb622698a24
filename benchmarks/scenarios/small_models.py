"""Chains of small convolutions with random weights, where the cost of a call shows."""

from pathlib import Path

import numpy as np

import bittrue
from benchmarks.engines import FLOAT, OURS, Bittrue, OnnxRuntime
from benchmarks.photos import Tensor
from benchmarks.suite import INPUT
from benchmarks.timing import Files


def convolutions(
    folder: Path, isa: str | None, layers: int, shape: tuple[int, ...], stride: int
) -> tuple[Files, Tensor]:
    """3x3 layers of 16 channels with ReLU, in float and quantized; and an input."""
    import onnx
    from onnx import helper, numpy_helper

    random = np.random.default_rng(0)
    nodes, weights, name, inputs = [], [], INPUT, shape[1]
    for layer in range(layers):
        values = random.normal(0, (4.5 * inputs) ** -0.5, (16, inputs, 3, 3)).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"w{layer}"))
        nodes += [
            helper.make_node(
                "Conv", [name, f"w{layer}"], [f"c{layer}"], strides=[stride] * 2, pads=[1] * 4
            ),
            helper.make_node("Relu", [f"c{layer}"], [f"y{layer}"]),
        ]
        name, inputs = f"y{layer}", 16
    first, last = (
        helper.make_tensor_value_info(port, onnx.TensorProto.FLOAT, sizes)
        for port, sizes in ((INPUT, shape), (name, [1, 16, None, None]))
    )
    graph = helper.make_graph(nodes, "convolutions", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    source, ours = folder / "convolutions.onnx", folder / "convolutions.safetensors"
    onnx.save(model, source)
    samples = random.standard_normal((16, *shape[1:]), np.float32)
    bittrue.quantize(source, samples, target=isa or "host").save(ours)
    return {OURS: (Bittrue(isa), ours), FLOAT: (OnnxRuntime(), source)}, samples[:1]
