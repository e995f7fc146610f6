"""What a network is trained to do."""

from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, linear, normalize

from crosscam.networks.assembly import ADAPTED, FUSED, ReidNetwork
from crosscam.trainer.batches import Batch
from crosscam.trainer.recipe import Loss


def batch_hard_triplet(features: Tensor, people: Tensor, margin: float) -> Tensor:
    """Each crop against its own person's farthest and the nearest of anyone else (Hermans et al., 2017)."""
    distances, same = torch.cdist(features.float(), features.float()), people[:, None] == people
    hardest_own, hardest_other = (distances * same).amax(1), distances.masked_fill(same, torch.inf).amin(1)
    return (margin + hardest_own - hardest_other).relu().mean()


class Objective(nn.Module):
    """A network with the layers that only training needs. Gives a batch's losses by name, already weighted."""

    def __init__(self, network: ReidNetwork, settings: Loss, people: int, example: Batch) -> None:
        super().__init__()
        self.network, self.settings = network, settings
        with torch.no_grad():
            widths = {name: head.identity.shape[1] for name, head in network.eval()(example).heads.items()}
        if FUSED in widths:
            branches = [name for name in widths if name not in (FUSED, ADAPTED) and settings.branches]
            self.shares = {FUSED: 1.0} | {name: settings.branches / len(branches) for name in branches}
        else:
            self.shares = dict.fromkeys(widths, 1 / len(widths))
        self.classifiers = nn.ParameterDict({name: 0.01 * torch.randn(people, widths[name]) for name in self.shares})
        taught = settings.teach and "views" in widths and ADAPTED in widths
        self.pupil = nn.Linear(widths["views"], widths[ADAPTED]) if taught else None

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        settings, heads, people = self.settings, self.network(batch).heads, batch["person"]
        losses: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=people.device))
        for name, share in self.shares.items():
            (metric, identity), weights = heads[name], self.classifiers[name]
            if settings.scale:
                metric, identity, weights = normalize(metric), settings.scale * normalize(identity), normalize(weights)
            losses["identity"] += share * cross_entropy(
                linear(identity, weights), people, label_smoothing=settings.smoothing
            )
            if settings.triplet:
                losses["triplet"] += share * settings.triplet * batch_hard_triplet(metric, people, settings.margin)
        if settings.anchor and ADAPTED in heads:
            rgb = heads.get(FUSED, heads[ADAPTED]).identity[:, : batch["clean"].shape[1]]
            losses["anchor"] = settings.anchor * (1 - cosine_similarity(rgb, batch["clean"])).mean()
        if self.pupil:
            guess = self.pupil(heads["views"].identity)
            losses["teach"] = settings.teach * (1 - cosine_similarity(guess, batch["clean"])).mean()
        return losses
