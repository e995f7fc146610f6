"""A published embedder in torch, split so that its last stage can be fine-tuned on a CPU."""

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
"""Between these occluded fractions of a crop, the embedding fades from the clear tail's to the covered tail's."""
STATISTICS_BATCH = 32
RATE_FACTOR = 8.0


def can_be_tuned(card: ModelCard) -> bool:
    """Says whether the model can be fine-tuned. OSNet can, and so can Intel's models, which are OSNets too."""
    return card.format == "osnet" or (card.name in CATALOGUE and card.name.startswith("person-reidentification"))


class RowColumnContext(nn.Module):
    """Adds to each position the context of its row, its column and the whole crop, as occluders enter from a side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rows = nn.Conv2d(width, width, (5, 1), padding=(2, 0))
        self.columns = nn.Conv2d(width, width, (1, 5), padding=(0, 2))
        self.whole = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = features.mean(3, keepdim=True), features.mean(2, keepdim=True)
        return features + self.rows(rows) + self.columns(columns) + self.whole(rows.amax(2, keepdim=True))


def _visibility(channels: int, width: int = 48) -> nn.Module:
    """Builds the network that gives each position a logit of being unoccluded. At first, it calls them all visible."""
    last = nn.Conv2d(width, 1, 1)
    nn.init.zeros_(last.weight)
    last.bias = nn.Parameter(torch.tensor([SURE_LOGIT]))
    return nn.Sequential(
        conv_norm(channels, width, 1),
        *(layer for _ in range(2) for layer in (RowColumnContext(width), conv_norm(width, width))),
        last,
    )


class Tail(nn.Module):
    """The last stage and head of a published model. It maps the trunk's output to a unit embedding."""

    def __init__(self, stage: nn.Module, head: nn.Module, example: Tensor) -> None:
        super().__init__()
        self.stage, self.head = stage.eval(), head.eval()
        self.width = head(stage(example)).shape[1]
        self.neck = nn.Linear(self.width, self.width).requires_grad_(False)
        nn.init.eye_(self.neck.weight)
        nn.init.zeros_(self.neck.bias)

    def forward(self, features: Tensor, visibility: Tensor | None = None) -> Tensor:
        """Embeds the features. Occluded positions are replaced by the mean of the rest, and left out of the pooling."""
        if visibility is None:
            places = self.stage(features)
        else:
            visible = visibility.sigmoid().clamp(min=0.02)
            weights = visible / visible.mean((2, 3), keepdim=True)
            mean = (features * weights).mean((2, 3), keepdim=True)
            places = self.stage(mean + visible * (features - mean)) * weights
        return normalize(self.neck(normalize(self.head(places))))


class Tunable(nn.Module):
    """Embeds BGR bytes (batch, 256, 128, 3). Before training, it gives the same embedding as the published model.

    The trunk does four fifths of the work and is frozen, so training caches its output and runs only the tails.
    Occluded crops go through the `covered` tail, so that training on them does not harm the `clear` one.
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
        """Re-estimates batch normalisation's statistics on these crops (Li et al., 2016). Intel's models have none."""
        parts = nn.Sequential(self.trunk, self.clear)
        torch.optim.swa_utils.update_bn(crops.split(STATISTICS_BATCH), parts)
        parts.eval()

    def rate_factors(self) -> dict[nn.Parameter, float]:
        """Returns learning-rate factors by weight size, which varies widely in graphs with folded normalisation."""
        graphs = (each for each in self.modules() if isinstance(each, GraphModule))
        return {
            each: RATE_FACTOR * float(each.detach().square().mean().sqrt()) for own in graphs for each in own.weights
        }


def _osnet_parts(card: ModelCard) -> tuple[nn.Module, nn.Module, nn.Module]:
    net = OSNet.load(weights.fetch(card))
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
