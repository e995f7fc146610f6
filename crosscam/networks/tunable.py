"""A published embedder in torch, cut so that its last stage can be trained on a CPU."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from crosscam.engines.graph_module import GraphModule, read_graph
from crosscam.errors import ModelError
from crosscam.models import weights
from crosscam.models.catalogue import CATALOGUE, ModelCard
from crosscam.models.osnet import OSNet
from crosscam.networks.layers import Scale, conv_norm

SURE_LOGIT = 3.0
COVERED_FROM, COVERED_BY = 0.15, 0.25
"""The hidden share of a crop over which the second tail takes over from the first."""
STATISTICS_BATCH = 32
PACE = 8.0


def can_be_tuned(card: ModelCard) -> bool:
    """OSNet, and Intel's models, which are OSNets too."""
    return card.format == "osnet" or (card.name in CATALOGUE and card.name.startswith("person-reidentification"))


class Surroundings(nn.Module):
    """Tells each place about its row, its column and the whole crop, since an occluder comes in from a side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rows = nn.Conv2d(width, width, (5, 1), padding=(2, 0))
        self.columns = nn.Conv2d(width, width, (1, 5), padding=(0, 2))
        self.whole = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = features.mean(3, keepdim=True), features.mean(2, keepdim=True)
        return features + self.rows(rows) + self.columns(columns) + self.whole(rows.amax(2, keepdim=True))


def _visibility(channels: int, width: int = 48) -> nn.Module:
    """For each place of the trunk's output, the logit that nothing stands in front of it. At first all are sure."""
    last = nn.Conv2d(width, 1, 1)
    nn.init.zeros_(last.weight)
    last.bias = nn.Parameter(torch.tensor([SURE_LOGIT]))
    return nn.Sequential(
        conv_norm(channels, width, 1),
        *(layer for _ in range(2) for layer in (Surroundings(width), conv_norm(width, width))),
        last,
    )


class Tail(nn.Module):
    """A published model from its last stage on: the trunk's output to a unit embedding."""

    def __init__(self, stage: nn.Module, head: nn.Module, example: Tensor) -> None:
        super().__init__()
        self.stage, self.head = stage.eval(), head.eval()
        self.width = head(stage(example)).shape[1]
        self.neck = nn.Linear(self.width, self.width).requires_grad_(False)
        nn.init.eye_(self.neck.weight)
        nn.init.zeros_(self.neck.bias)

    def forward(self, features: Tensor, visibility: Tensor | None = None) -> Tensor:
        """What the logits call hidden is replaced by the mean of the rest, and then left out of the pooling."""
        if visibility is None:
            places = self.stage(features)
        else:
            visible = visibility.sigmoid().clamp(min=0.02)
            weights = visible / visible.mean((2, 3), keepdim=True)
            mean = (features * weights).mean((2, 3), keepdim=True)
            places = self.stage(mean + visible * (features - mean)) * weights
        return normalize(self.neck(normalize(self.head(places))))


class Tunable(nn.Module):
    """BGR bytes (batch, 256, 128, 3) to an embedding. Untrained, it gives the published model's.

    The trunk does four fifths of the work and is not trained, so training keeps its output and repeats only the rest.
    A crop that is partly covered goes through a tail of its own, so that learning about those costs the others nothing.
    """

    def __init__(self, card: ModelCard) -> None:
        super().__init__()
        if not can_be_tuned(card):
            raise ModelError(f"{card.reference} cannot be fine-tuned; Intel's models and OSNet can")
        self.base, self.size = card.reference, (card.pixels.height, card.pixels.width)
        trunk, stage, head = (_osnet_parts if card.format == "osnet" else _graph_parts)(card)
        self.trunk = nn.Sequential(Scale(pixels=card.pixels), trunk).requires_grad_(False).eval()
        with torch.no_grad():
            example = self.trunk(torch.zeros(1, *self.size, 3))
            self.clear = Tail(stage, head, example)
        self.covered, self.visibility = copy.deepcopy(self.clear), _visibility(example.shape[1])
        self.eval()

    def forward(self, crops: Tensor) -> Tensor:
        features = self.trunk(crops)
        logits = self.visibility(features)
        hidden = 1 - logits.sigmoid().mean((2, 3))
        share = ((hidden - COVERED_FROM) / (COVERED_BY - COVERED_FROM)).clamp(0, 1)
        return (1 - share) * self.clear(features) + share * self.covered(features, logits)

    @torch.no_grad()
    def learn_statistics(self, crops: Tensor) -> None:
        """Gives batch normalisation the site's own means and variances (Li et al., 2016). Intel's models have none."""
        parts = nn.Sequential(self.trunk, self.clear)
        torch.optim.swa_utils.update_bn(crops.split(STATISTICS_BATCH), parts)
        parts.eval()

    def paces(self) -> dict[nn.Parameter, float]:
        """Factors on the learning rate. A graph has its normalisation folded in, so its weights vary much in size."""
        graphs = (each for each in self.modules() if isinstance(each, GraphModule))
        return {each: PACE * float(each.detach().square().mean().sqrt()) for own in graphs for each in own.weights}


def _osnet_parts(card: ModelCard) -> tuple[nn.Module, nn.Module, nn.Module]:
    checkpoint = torch.load(weights.fetch(card), map_location="cpu", weights_only=True)
    net = OSNet.from_checkpoint(checkpoint.get("state_dict", checkpoint))
    return (
        nn.Sequential(net.conv1, net.maxpool, net.conv2, net.conv3),
        nn.Sequential(net.conv4, net.conv5),
        nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), net.fc),
    )


def _graph_parts(card: ModelCard) -> tuple[nn.Module, nn.Module, nn.Module]:
    graph = read_graph(weights.fetch(card), card.pixels.height, card.pixels.width)
    last = {node.get_type_name(): node.output(0) for node in graph.get_ordered_ops()}
    halved, places = [last["AvgPool"]], [last["Relu"]]
    return GraphModule(graph, (), halved), GraphModule(graph, halved, places), GraphModule(graph, places)
