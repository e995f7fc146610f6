"""The multi-attention network (Li et al., Complexity 2021). Feature maps are (batch, channels, height, width)."""

from fractions import Fraction

import torch
from torch import Tensor, nn

from crosscam.networks.layers import Features, Head, Scale, conv_norm, neck, resnet, stage_widths
from crosscam.networks.settings import Backbone

PARTS = ((0, Fraction(1, 2)), (Fraction(1, 2), 1), (0, Fraction(2, 3)), (0, Fraction(3, 4)))
PART_WIDTH = 256
EARLIER_SHARE = 0.5
"""The weight of DEAM's first attention maps in its second. The paper does not give its value."""


def blend(attention: Tensor, earlier: Tensor | None) -> Tensor:
    """Mixes an attention map with that of the stage before, if there is one (Eq. 5)."""
    return attention if earlier is None else (1 - EARLIER_SHARE) * attention + EARLIER_SHARE * earlier


class ChannelAttention(nn.Module):
    """CAM: each channel attends to the channels that resemble it. Returns the residual and the attention map."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor, earlier: Tensor | None = None) -> tuple[Tensor, Tensor]:
        flat = features.flatten(2)
        # This is a mean over positions, since a sum would saturate the softmax and overflow half precision.
        attention = blend((flat / flat.shape[2] @ flat.mT).softmax(2), earlier)
        return self.gain * (attention @ flat).reshape_as(features), attention


class NonLocalAttention(nn.Module):
    """NAM: each position attends to all positions. Returns the residual and the attention map."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = max(1, width // 8)
        self.query, self.key, self.value = (nn.Conv2d(width, inner, 1) for _ in range(3))
        self.widen, self.norm = nn.Conv2d(inner, width, 1, bias=False), nn.BatchNorm2d(width)
        nn.init.zeros_(self.norm.weight)

    def forward(self, features: Tensor, earlier: Tensor | None = None) -> tuple[Tensor, Tensor]:
        query, key, value = self.query(features).flatten(2), self.key(features).flatten(2), self.value(features)
        attention = blend((query.mT * query.shape[1] ** -0.5 @ key).softmax(2), earlier)
        return self.norm(self.widen((value.flatten(2) @ attention.mT).reshape_as(value))), attention


class CombinedAttention(nn.Module):
    """CAFM: channel attention, then non-local attention, added to the input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels, self.places = ChannelAttention(), NonLocalAttention(width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.places(features + self.channels(features)[0])[0]


class MultiscaleFusion(nn.Module):
    """MSFM (Eq. 1 to 4): each channel chooses between three receptive fields. The result is added to the input."""

    def __init__(self, width: int, groups: int = 32) -> None:
        super().__init__()
        compact = max(32, width // 16)
        self.scales = nn.ModuleList(conv_norm(width, width, kernel, groups=groups) for kernel in (3, 5, 7))
        self.compact = nn.Sequential(nn.Linear(width, compact, bias=False), nn.BatchNorm1d(compact), nn.ReLU())
        self.choose = nn.Linear(compact, 3 * width, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        scales = torch.stack([scale(features) for scale in self.scales], 1)
        shares = self.choose(self.compact(scales.sum(1).mean((2, 3)))).unflatten(1, (3, -1)).softmax(1)
        return features + (shares[..., None, None] * scales).sum(1)


class DualEnsembleAttention(nn.Module):
    """DEAM: two stages of both attentions side by side. The second's maps are blended with the first's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels = nn.ModuleList(ChannelAttention() for _ in range(2))
        self.places = nn.ModuleList(NonLocalAttention(width) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        channel_map = place_map = None
        for channels, places in zip(self.channels, self.places, strict=True):
            by_channel, channel_map = channels(features, channel_map)
            by_place, place_map = places(features, place_map)
            features = features + by_channel + by_place
        return features


def pool_parts(features: Tensor) -> list[Tensor]:
    """Max-pools the top half, the bottom half, the top two thirds and the top three quarters."""
    height = int(features.shape[2])
    rows = (slice(int(top * height), max(1, round(bottom * height))) for top, bottom in PARTS)
    return [features[:, :, part].amax((2, 3)) for part in rows]


class MultiAttention(nn.Module):
    """Maps BGR bytes (batch, height, width, 3) to features. With its modules switched off, it is a plain ResNet."""

    def __init__(self, settings: Backbone) -> None:
        super().__init__()
        self.scale, self.resnet = Scale(), resnet(settings.name, settings.pretrained, settings.last_stride)
        _, first, *_, last = stage_widths(self.resnet)
        self.cafm = CombinedAttention(first) if settings.cafm else nn.Identity()
        self.msfm = MultiscaleFusion(last) if settings.msfm else nn.Identity()
        self.deam = DualEnsembleAttention(last) if settings.deam else nn.Identity()
        self.parts = nn.ModuleList(nn.Linear(last, PART_WIDTH, bias=False) for _ in PARTS if settings.parts)
        widths = [last] + [PART_WIDTH] * len(self.parts)
        self.necks = nn.ModuleList(neck(width) if settings.neck else nn.Identity() for width in widths)
        self.width = sum(widths)

    def forward(self, crops: Tensor) -> Features:
        stem, first, second, third, fourth = self.resnet
        features = self.msfm(fourth(third(second(self.cafm(first(stem(self.scale(crops))))))))
        pooled = [self.deam(features).mean((2, 3))]
        if self.parts:
            pooled += [narrow(part) for narrow, part in zip(self.parts, pool_parts(features), strict=True)]
        heads = [Head(each, layer(each)) for layer, each in zip(self.necks, pooled, strict=True)]
        names = ["global", *(f"part{index}" for index in range(len(self.parts)))]
        return Features(torch.cat([head.identity for head in heads], 1), dict(zip(names, heads, strict=True)))
