"""Build ResNet-18 as ONNX from timm's published weights, without PyTorch.

Usage: python examples/resnet18.py resnet18.onnx
"""

import sys

import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
nodes: list[onnx.NodeProto] = []


def node(operator: str, name: str, inputs: list[str], **attributes: int | list[int]) -> str:
    """Add a node whose output has its name."""
    nodes.append(helper.make_node(operator, inputs, [name], name, None, None, None, **attributes))
    return name


def conv_norm(x: str, conv: str, norm: str, stride: int = 1) -> str:
    padding = weights[f"{conv}.weight"].shape[-1] // 2
    x = node("Conv", conv, [x, f"{conv}.weight"], strides=[stride] * 2, pads=[padding] * 4)
    statistics = [f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
    return node("BatchNormalization", norm, [x, *statistics])


def block(x: str, name: str) -> str:
    downsamples = f"{name}.downsample.0.weight" in weights
    y = conv_norm(x, f"{name}.conv1", f"{name}.bn1", stride=2 if downsamples else 1)
    y = conv_norm(node("Relu", f"{name}.act1", [y]), f"{name}.conv2", f"{name}.bn2")
    if downsamples:
        x = conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride=2)
    return node("Relu", f"{name}.act2", [node("Add", f"{name}.add", [y, x])])


x = node("Relu", "act1", [conv_norm("x", "conv1", "bn1", stride=2)])
x = node("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
for stage in range(1, 5):
    x = block(block(x, f"layer{stage}.0"), f"layer{stage}.1")
x = node("Flatten", "flatten", [node("GlobalAveragePool", "pool", [x])])
node("Gemm", "logits", [x, "fc.weight", "fc.bias"], transB=1)

used = {name for each in nodes for name in each.input}
graph = helper.make_graph(
    nodes,
    "resnet18",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 3, 224, 224])],
    [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])],
    [numpy_helper.from_array(weights[name], name) for name in sorted(used & weights.keys())],
)
model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
onnx.save(model, sys.argv[1])
