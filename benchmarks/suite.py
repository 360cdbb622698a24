"""The benchmark's models, and their export from timm to ONNX."""

from pathlib import Path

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
    """Write the pretrained model `name` as ONNX, at opset 17 and batch 1."""
    import timm
    import torch

    network = timm.create_model(SUITE[name], pretrained=True).eval()
    with replacing(path) as partial:
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, 224, 224),),
            partial,
            input_names=[INPUT],
            output_names=["logits"],
            opset_version=17,
            dynamo=False,
        )
