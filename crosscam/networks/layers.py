"""Layers and output types that several networks share."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from crosscam.errors import InputError, ModelError, first_line
from crosscam.models.catalogue import IMAGENET, Pixels


class Head(NamedTuple):
    """One supervised feature: `metric`, before the BNNeck, is for the triplet loss, and `identity` is after it."""

    metric: Tensor
    identity: Tensor


class Features(NamedTuple):
    """A network's output: the embedding, and the heads that the losses are computed on."""

    embedding: Tensor
    heads: dict[str, Head]
    grouping: tuple[Tensor, ...] = ()
    """Each view's score and group, and each group's weight."""


class Scale(nn.Module):
    """Normalises BGR bytes (batch, height, width, 3 or 4) to channels-first floats. A fourth channel becomes 0 or 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, channels: int = 3, pixels: Pixels = IMAGENET) -> None:
        super().__init__()
        self.order = ([2, 1, 0, 3] if pixels.channels == "rgb" else [0, 1, 2, 3])[:channels]
        for name, values in (("mean", (*pixels.mean, 0)), ("std", (*pixels.std, 255))):
            self.register_buffer(name, torch.tensor(values[:channels]), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        return ((pictures.float()[..., self.order] - self.mean) / self.std).permute(0, 3, 1, 2)


def conv_norm(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def neck(width: int) -> nn.BatchNorm1d:
    """Returns a BNNeck (Luo et al., 2019). It has no bias, so that features stay centred on the origin."""
    layer = nn.BatchNorm1d(width)
    layer.bias.requires_grad_(False)
    return layer


def resnet(name: str, pretrained: bool, last_stride: int = 2, channels: int = 3) -> nn.ModuleList:
    """Returns the stem and the four stages of one of timm's ResNets."""
    import timm

    if not timm.is_model(name) or name.partition(".")[0] not in timm.list_models(module="resnet"):
        raise InputError(f"{name} is not one of timm's ResNets, such as resnet18.a1_in1k or resnet50.a1_in1k")
    try:
        network: Any = timm.create_model(name, pretrained, num_classes=0, in_chans=channels)
    except Exception as error:
        raise ModelError(f"the weights of {name} could not be had from Hugging Face: {first_line(error)}") from error
    for layer in network.layer4.modules():
        if isinstance(layer, nn.Conv2d | nn.AvgPool2d) and layer.stride in (2, (2, 2)) and last_stride == 1:
            layer.stride = (1, 1)
            if isinstance(layer, nn.AvgPool2d):
                layer.kernel_size = 1
    stem = nn.Sequential(network.conv1, network.bn1, network.act1, network.maxpool)
    return nn.ModuleList([stem, network.layer1, network.layer2, network.layer3, network.layer4])


def stage_widths(stages: nn.ModuleList) -> list[int]:
    """Returns the number of output channels of each stage of a `resnet`."""
    return [[each.num_features for each in stage.modules() if isinstance(each, nn.BatchNorm2d)][-1] for stage in stages]
