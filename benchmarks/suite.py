"""The benchmark's models, and their export from timm to ONNX."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bittrue.files import replacing

SUITE = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "vgg16": "vgg16.tv_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
    "mobilenetv3_small": "mobilenetv3_small_100.lamb_in1k",
}
INPUT = "x"
CLASSES = 1000


def export(name: str, path: Path) -> None:
    """Write the pretrained model `name` as ONNX."""
    import timm

    write_onnx(timm.create_model(SUITE[name], pretrained=True), path)


def write_onnx(
    network: Any, path: Path, side: int = 224, outputs: Sequence[str] = ("logits",)
) -> None:
    """Write a PyTorch network of square RGB images, at opset 17 and batch 1."""
    import torch

    with replacing(path) as partial:
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, side, side),),
            partial,
            input_names=[INPUT],
            output_names=list(outputs),
            opset_version=17,
            dynamo=False,
        )
