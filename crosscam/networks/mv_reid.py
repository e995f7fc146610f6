"""MV-ReID (Yu et al., Knowledge-Based Systems 283, 2024). It uses masked softmaxes, so its graph never branches."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from crosscam.networks.layers import Features, Head, Scale, conv_norm, neck, resnet, stage_widths
from crosscam.networks.settings import SMALL, Views

EXCLUDED = -1e4
"""A logit that a softmax ignores, and that half precision can still hold."""
STRIPES = 4
SMALL_WIDTH = 256


def view_scores(views: Tensor) -> Tensor:
    """Scores features (batch, views, n) by their norms, scaled from 0 to 1 over each person's views (Eq. 1 and 2)."""
    norms = views.float().norm(dim=2)
    lowest = norms.amin(1, keepdim=True)
    return (norms - lowest) / (norms.amax(1, keepdim=True) - lowest).clamp(min=1e-4)


def group_views(scores: Tensor, count: int) -> Tensor:
    """Returns each score's group index. Three groups split at the paper's 0.3 and 0.6, and any other number evenly."""
    thresholds = (0.3, 0.6) if count == 3 else [step / count for step in range(1, count)]
    return (scores[..., None] >= scores.new_tensor(thresholds)).int().sum(2)


def fuse_within_groups(views: Tensor, members: Tensor) -> Tensor:
    """Pools features (batch, views, n) by membership (batch, groups, views) into (batch, groups, n) (Eq. 3 and 4)."""
    inside = members[..., None]
    return (torch.where(inside, views[:, None], EXCLUDED).softmax(2) * inside * views[:, None]).sum(2)


class GroupAttention(nn.Module):
    """Attends over the non-empty groups (batch, groups, n). Returns one feature and their weights (Eq. 5 to 7)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.context = nn.Linear(width, width), nn.Linear(width, 1, bias=False)

    def forward(self, groups: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
        weights = torch.where(filled, self.context(self.project(groups).tanh())[..., 0], EXCLUDED).softmax(1)
        return (weights[..., None] * groups).sum(1), weights


class CrossModalFusion(nn.Module):
    """Fuses the concatenated RGB and view features with a channel gate (Eq. 8 to 11)."""

    def __init__(self, width: int, beta: float) -> None:
        super().__init__()
        hidden = max(1, width // 16)
        self.squeeze, self.excite = nn.Linear(width, hidden, bias=False), nn.Linear(hidden, width, bias=False)
        self.beta = beta

    def forward(self, both: Tensor) -> Tensor:
        return both * self.excite(self.squeeze(both).relu()).sigmoid() + self.beta * normalize(both) * both


class SmallEncoder(nn.Module):
    """A view encoder of 8 million multiplications at 64x32. Views are aligned, so it pools in horizontal stripes."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Scale(4),
            conv_norm(4, 24, stride=2),
            conv_norm(24, 48, stride=2),
            conv_norm(48, 48),
            conv_norm(48, 96, stride=2),
            conv_norm(96, 96),
        )
        self.project, self.width = nn.Linear(STRIPES * 96, SMALL_WIDTH), SMALL_WIDTH

    def forward(self, views: Tensor) -> Tensor:
        stripes = self.layers(views).flatten(2).unflatten(2, (STRIPES, -1))
        return self.project((stripes.amax(3) + stripes.mean(3)).flatten(1))


class ResNetEncoder(nn.Module):
    def __init__(self, settings: Views) -> None:
        super().__init__()
        channels = 3 if settings.look == "grey" else 4
        self.scale, self.resnet = Scale(channels), resnet(settings.encoder, settings.pretrained, channels=channels)
        self.width = stage_widths(self.resnet)[-1]

    def forward(self, views: Tensor) -> Tensor:
        features = self.scale(views)
        for stage in self.resnet:
            features = stage(features)
        return features.mean((2, 3))


class ViewBranch(nn.Module):
    """Maps rendered views, as bytes (batch, views, height, width, 4), to one feature for each person."""

    def __init__(self, settings: Views) -> None:
        super().__init__()
        self.encoder = SmallEncoder() if settings.encoder == SMALL else ResNetEncoder(settings)
        self.width, self.groups = self.encoder.width, settings.groups
        self.attention = GroupAttention(self.width) if settings.groups else None
        self.neck = neck(self.width) if settings.balanced else nn.Identity()

    def forward(self, pictures: Tensor) -> Features:
        views = self.encoder(pictures.float().flatten(0, 1)).unflatten(0, (-1, pictures.shape[1]))
        grouping: tuple[Tensor, ...] = ()
        if self.attention:
            groups = group_views(scores := view_scores(views), self.groups)
            members = groups[:, None] == torch.arange(self.groups, device=groups.device)[:, None]
            pooled, weights = self.attention(fuse_within_groups(views, members), members.float().amax(2) > 0)
            grouping = (scores, groups, weights)
        else:
            pooled = views.amax(1)
        head = Head(pooled, self.neck(pooled))
        return Features(head.identity, {"views": head}, grouping)
