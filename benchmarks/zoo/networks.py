"""Detectors and segmenters in PyTorch, up to where post-processing would begin."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torchvision.models import detection, segmentation


class SsdLite(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        whole = detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
        self.backbone, self.head = whole.backbone, whole.head

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.head(list(self.backbone(x).values())).values())


class DeepLab(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.whole = segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)

    def forward(self, x: Tensor) -> Tensor:
        return self.whole(x)["out"]


def _unit(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, activation: type = nn.SiLU
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


def _pair(inputs: int, outputs: int, activation: type = nn.SiLU) -> nn.Module:
    return nn.Sequential(*(_unit(width, outputs, 3, 1, activation) for width in (inputs, outputs)))


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128), classes: int = 2) -> None:
        super().__init__()
        upward = list(pairwise(reversed(widths)))
        self.down = nn.ModuleList(_pair(*step, nn.ReLU) for step in pairwise((3, *widths)))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(*step, 2, 2) for step in upward)
        self.up = nn.ModuleList(_pair(2 * width, width, nn.ReLU) for _, width in upward)
        self.classify = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for stage in self.down[1:]:
            skips.append(stage(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for grow, stage in zip(self.grow, self.up, strict=True):
            x = stage(torch.cat([skips.pop(), grow(x)], 1))
        return self.classify(x)


class _CrossStage(nn.Module):
    """Half of the channels pass through a residual block, and all three parts are joined."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.enter, self.block = _unit(inputs, outputs), _pair(half, half)
        self.leave = _unit(3 * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        kept, worked = self.enter(x).chunk(2, 1)
        return self.leave(torch.cat([kept, worked, worked + self.block(worked)], 1))


class _PoolPyramid(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter, self.leave = _unit(width, width // 2), _unit(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.enter(x)]
        for _ in range(3):
            levels.append(nn.functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.leave(torch.cat(levels, 1))


class _YoloHead(nn.Module):
    """[batch, 4 + classes, anchors]: boxes as centre and size in pixels, then scores in 0..1."""

    BINS = 16  # each of a box's four distances is the mean of a distribution over these
    CLASSES = 80
    STRIDES = (8, 16, 32)

    def __init__(self, widths: tuple[int, ...], side: int) -> None:
        super().__init__()
        self.boxes, self.scores = (
            nn.ModuleList(nn.Sequential(_pair(w, size), nn.Conv2d(size, size, 1)) for w in widths)
            for size in (4 * self.BINS, self.CLASSES)
        )
        self.mean = nn.Conv2d(self.BINS, 1, 1, bias=False)
        self.mean.weight.data = torch.arange(float(self.BINS)).view(1, -1, 1, 1)
        cells = [
            (column + 0.5, row + 0.5, stride)
            for stride in self.STRIDES
            for row in range(side // stride)
            for column in range(side // stride)
        ]
        self.centres, self.strides = torch.tensor(cells).T[None].split(2, 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        levels = [
            torch.cat([boxes(x), scores(x)], 1).flatten(2)
            for x, boxes, scores in zip(maps, self.boxes, self.scores, strict=True)
        ]
        bins, logits = torch.cat(levels, 2).split([4 * self.BINS, self.CLASSES], 1)
        batch, _, anchors = bins.shape
        shares = bins.view(batch, 4, self.BINS, anchors).transpose(1, 2).softmax(1)
        before, after = self.mean(shares).view(batch, 4, anchors).chunk(2, 1)
        low, high = self.centres - before, self.centres + after
        boxes = torch.cat([(low + high) / 2, high - low], 1) * self.strides
        return torch.cat([boxes, logits.sigmoid()], 1)


class Yolo(nn.Module):
    """In the manner of YOLOv8-n: a cross-stage backbone, a two-way pyramid, and box decoding."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.stem = _unit(3, 16, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(_unit(width, 2 * width, 3, 2), _CrossStage(2 * width, 2 * width))
            for width in (16, 32, 64, 128)
        )
        self.pool = _PoolPyramid(256)
        self.finer = nn.ModuleList(_CrossStage(3 * width, width) for width in (128, 64))
        self.shrink = nn.ModuleList(_unit(width, width, 3, 2) for width in (64, 128))
        self.coarser = nn.ModuleList(_CrossStage(3 * width, 2 * width) for width in (64, 128))
        self.head = _YoloHead((64, 128, 256), side)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.stem(x)]
        for stage in self.stages:
            skips.append(stage(skips[-1]))
        pyramid = [self.pool(skips.pop())]
        for stage in self.finer:
            grown = nn.functional.interpolate(pyramid[-1], scale_factor=2.0)
            pyramid.append(stage(torch.cat([grown, skips.pop()], 1)))
        maps = [pyramid.pop()]
        for shrink, stage in zip(self.shrink, self.coarser, strict=True):
            maps.append(stage(torch.cat([shrink(maps[-1]), pyramid.pop()], 1)))
        return self.head(maps)
