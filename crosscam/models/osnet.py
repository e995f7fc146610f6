"""OSNet (Zhou et al., "Omni-Scale Feature Learning for Person Re-Identification", ICCV 2019).

Attribute names follow the keys of Torchreid's checkpoints, so that those load unchanged.
"""

from collections import OrderedDict
from pathlib import Path

import torch
from torch import Tensor, nn


def _conv_norm(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, *, relu: bool = True) -> nn.Module:
    return nn.Sequential(
        OrderedDict(
            conv=nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
            bn=nn.BatchNorm2d(outputs),
            relu=nn.ReLU() if relu else nn.Identity(),
        )
    )


def _lite_3x3(width: int) -> nn.Module:
    return nn.Sequential(
        OrderedDict(
            conv1=nn.Conv2d(width, width, 1, bias=False),
            conv2=nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False),
            bn=nn.BatchNorm2d(width),
            relu=nn.ReLU(),
        )
    )


class OmniScaleBlock(nn.Module):
    """Four streams with growing receptive fields, mixed by one shared channel gate."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        width = outputs // 4
        self.conv1 = _conv_norm(inputs, width)
        self.conv2a = _lite_3x3(width)
        self.conv2b, self.conv2c, self.conv2d = (
            nn.Sequential(*(_lite_3x3(width) for _ in range(depth))) for depth in (2, 3, 4)
        )
        self.gate = nn.Sequential(
            OrderedDict(
                pool=nn.AdaptiveAvgPool2d(1),
                fc1=nn.Conv2d(width, width // 16, 1),
                relu=nn.ReLU(),
                fc2=nn.Conv2d(width // 16, width, 1),
                sigmoid=nn.Sigmoid(),
            )
        )
        self.conv3 = _conv_norm(width, outputs, relu=False)
        self.downsample = nn.Identity() if inputs == outputs else _conv_norm(inputs, outputs, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        narrow = self.conv1(features)
        streams = [stream(narrow) for stream in (self.conv2a, self.conv2b, self.conv2c, self.conv2d)]
        first, *others = (stream * self.gate(stream) for stream in streams)
        return (self.conv3(sum(others, first)) + self.downsample(features)).relu()


def _stage(inputs: int, outputs: int, *, halve: bool) -> nn.Module:
    transition = [nn.Sequential(_conv_norm(outputs, outputs), nn.AvgPool2d(2))] if halve else []
    return nn.Sequential(OmniScaleBlock(inputs, outputs), OmniScaleBlock(outputs, outputs), *transition)


class OSNet(nn.Module):
    """Maps normalised RGB crops (batch, 3, 256, 128) to features (batch, 512). `stem` is 64 for OSNet x1.0."""

    def __init__(self, stem: int = 64) -> None:
        super().__init__()
        self.conv1 = _conv_norm(3, stem, 7, 2)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.conv2 = _stage(stem, 4 * stem, halve=True)
        self.conv3 = _stage(4 * stem, 6 * stem, halve=True)
        self.conv4 = _stage(6 * stem, 8 * stem, halve=False)
        self.conv5 = _conv_norm(8 * stem, 8 * stem)
        self.fc = nn.Sequential(nn.Linear(8 * stem, 512), nn.BatchNorm1d(512), nn.ReLU())

    def forward(self, crops: Tensor) -> Tensor:
        features = self.conv5(self.conv4(self.conv3(self.conv2(self.maxpool(self.conv1(crops))))))
        return self.fc(features.mean((2, 3)))

    @classmethod
    def load(cls, path: Path) -> "OSNet":
        """Loads a Torchreid checkpoint of any width, for inference. Its classifier is dropped."""
        saved = torch.load(path, map_location="cpu", weights_only=True)
        checkpoint = saved.get("state_dict", saved)
        weights = {key.removeprefix("module."): value for key, value in checkpoint.items() if "classifier." not in key}
        network = cls(len(weights["conv1.conv.weight"]))
        network.load_state_dict(weights)
        return network.eval()
