"""The zoo's PyTorch models as ONNX files."""

from pathlib import Path

import timm
import torch
import torchvision
from torch import nn

from benchmarks.photos import Tensor
from benchmarks.suite import write_onnx
from benchmarks.zoo import networks
from benchmarks.zoo.catalog import PRETRAINED, side_of

_NETWORKS = {
    "ssdlite": networks.SsdLite,
    "deeplabv3": networks.DeepLab,
    "shufflenet_v2_x1_0": torchvision.models.shufflenet_v2_x1_0,
    "unet": networks.UNet,
    "yolo": lambda: networks.Yolo(side_of("yolo")),
}
_OUTPUTS = {"ssdlite": ["boxes", "scores"]}
_BRANCH_GAIN = 0.3


def export(name: str, photos: Tensor, path: Path) -> None:
    """Write a model. If its weights are random, the photos set its BatchNorm statistics."""
    torch.manual_seed(0)
    if name in PRETRAINED:
        network = timm.create_model(PRETRAINED[name], pretrained=True)
    else:
        network = _NETWORKS[name]() if name in _NETWORKS else timm.create_model(name)
        _settle(network, photos)
    write_onnx(network, path, side_of(name), _OUTPUTS.get(name, ["y"]))


def _settle(network: nn.Module, photos: Tensor) -> None:
    """Make a new network carry a signal through every branch, as a trained one does."""
    network.eval()
    with torch.no_grad():
        for name, parameter in network.named_parameters():
            # Residual branches start switched off, which would hide any fault in them.
            if not name.endswith("bias") and not parameter.any():
                parameter.fill_(_BRANCH_GAIN)
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.weight *= torch.empty_like(layer.weight).uniform_(0.5, 1.5)
                # With no bias, each random BatchNorm and ReLU would amplify any noise by 1.7 dB.
                layer.bias.copy_(layer.weight * torch.empty_like(layer.bias).uniform_(0.5, 1.5))
                layer.momentum = 1.0
                layer.train()
        network(torch.from_numpy(photos))
