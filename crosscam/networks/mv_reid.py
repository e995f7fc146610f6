"""MV-ReID (Yu et al., Knowledge-Based Systems 283, 2024), in masked softmaxes so that its graph never branches."""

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
    """Eq. 1 and 2: features (batch, views, n) to their norms, scaled to run from 0 to 1 over each person's views."""
    norms = views.float().norm(dim=2)
    lowest = norms.amin(1, keepdim=True)
    return (norms - lowest) / (norms.amax(1, keepdim=True) - lowest).clamp(min=1e-4)


def group_views(scores: Tensor, count: int) -> Tensor:
    """Scores to groups from 0. Three groups part at the paper's 0.3 and 0.6, and any other number evenly."""
    thresholds = (0.3, 0.6) if count == 3 else [step / count for step in range(1, count)]
    return (scores[..., None] >= scores.new_tensor(thresholds)).int().sum(2)


def fuse_within_groups(views: Tensor, members: Tensor) -> Tensor:
    """Eq. 3 and 4: features (batch, views, n) and membership (batch, groups, views) to (batch, groups, n)."""
    inside = members[..., None]
    return (torch.where(inside, views[:, None], EXCLUDED).softmax(2) * inside * views[:, None]).sum(2)


class GroupAttention(nn.Module):
    """Eq. 5 to 7: groups (batch, groups, n), and which hold a view, to one feature and the groups' weights."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.context = nn.Linear(width, width), nn.Linear(width, 1, bias=False)

    def forward(self, groups: Tensor, filled: Tensor) -> tuple[Tensor, Tensor]:
        weights = torch.where(filled, self.context(self.project(groups).tanh())[..., 0], EXCLUDED).softmax(1)
        return (weights[..., None] * groups).sum(1), weights


class CrossModalFusion(nn.Module):
    """Eq. 9 to 11, on the two features side by side (Eq. 8)."""

    def __init__(self, width: int, beta: float) -> None:
        super().__init__()
        hidden = max(1, width // 16)
        self.squeeze, self.excite = nn.Linear(width, hidden, bias=False), nn.Linear(hidden, width, bias=False)
        self.beta = beta

    def forward(self, both: Tensor) -> Tensor:
        return both * self.excite(self.squeeze(both).relu()).sigmoid() + self.beta * normalize(both) * both


class SmallEncoder(nn.Module):
    """Eight million multiplications for a 64x32 view. Views are aligned, so it keeps head, trunk and legs apart."""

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
    """Views as bytes (batch, views, height, width, 4) to one feature."""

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
