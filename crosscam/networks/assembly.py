"""Assembles a network from an RGB encoder, a view branch or both, as a recipe specifies."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from crosscam.networks.layers import Features, Head
from crosscam.networks.multi_attention import MultiAttention
from crosscam.networks.mv_reid import CrossModalFusion, ViewBranch
from crosscam.networks.settings import Views

FUSED = "fused"
ADAPTED = "adapted"


class Adapter(nn.Module):
    """A residual MLP on a frozen model's unit embeddings. It starts as the identity, and stays so if `hidden` is 0."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.width, self.correction = width, None
        if hidden:
            last = nn.Linear(hidden, width, bias=False)
            nn.init.zeros_(last.weight)
            self.correction = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Dropout(0.2), last)

    def forward(self, frozen: Tensor) -> Features:
        size = self.width**0.5
        adapted = frozen + self.correction(frozen * size) / size if self.correction else frozen
        return Features(adapted, {ADAPTED: Head(adapted, adapted)})


class ReidNetwork(nn.Module):
    """Maps a batch of `runtime.trained.Preparation`'s inputs to features. With both of its halves, it is MV-ReID."""

    balance: Tensor

    def __init__(self, rgb: Adapter | MultiAttention | None, views: Views | None) -> None:
        super().__init__()
        self.rgb, self.views = rgb, ViewBranch(views) if views else None
        self.fusion: nn.Module | None = None
        self.balanced = bool(rgb and views and views.balanced)
        self.register_buffer("balance", torch.tensor(0.5))
        if rgb and views and self.views:
            width = rgb.width + self.views.width
            self.fusion = CrossModalFusion(width, views.beta) if views.fusion else nn.Linear(width, width)
            if isinstance(self.fusion, nn.Linear):
                nn.init.eye_(self.fusion.weight)
                nn.init.zeros_(self.fusion.bias)

    def forward(self, inputs: Mapping[str, Tensor]) -> Features:
        halves = self.halves(inputs)
        if len(halves) == 1:
            return halves[0]
        rgb, views = halves
        fused = self.fuse(rgb.embedding, views.embedding)
        return Features(fused, {FUSED: Head(fused, fused), **rgb.heads, **views.heads}, views.grouping)

    def halves(self, inputs: Mapping[str, Tensor]) -> list[Features]:
        rgb_input = "frozen" if isinstance(self.rgb, Adapter) else "crop"
        return [half(inputs[name]) for half, name in ((self.rgb, rgb_input), (self.views, "views")) if half]

    def fuse(self, rgb: Tensor, views: Tensor, balance: float | None = None) -> Tensor:
        assert self.fusion
        if self.balanced:
            rgb, views = normalize(rgb), (self.balance if balance is None else balance) * normalize(views)
        return self.fusion(torch.cat([rgb, views], 1))

    def resnets(self) -> list[nn.Module]:
        """Returns the submodules that start from ImageNet's weights."""
        return [module for name, module in self.named_modules() if name.rpartition(".")[2] == "resnet"]
