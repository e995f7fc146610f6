"""The losses: identity and triplet losses for labelled crops, and a proxy loss for pseudo-labels."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, linear, normalize, softplus

from crosscam.networks.assembly import ADAPTED, FUSED, ReidNetwork
from crosscam.networks.mv_reid import EXCLUDED
from crosscam.trainer.batches import Batch
from crosscam.trainer.recipe import Loss

TEMPERATURE = 0.07
MOMENTUM = 0.2


def batch_hard_triplet(features: Tensor, people: Tensor, margin: float) -> Tensor:
    """The triplet loss on each crop's farthest positive and nearest negative (Hermans et al., 2017)."""
    distances, same = torch.cdist(features.float(), features.float()), people[:, None] == people
    hardest_own, hardest_other = (distances * same).amax(1), distances.masked_fill(same, torch.inf).amin(1)
    return (margin + hardest_own - hardest_other).relu().mean()


class Objective(nn.Module):
    """A network plus the layers that only training needs. It returns a batch's weighted losses by name."""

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
            logits = linear(identity, weights)
            losses["identity"] += share * cross_entropy(logits, people, label_smoothing=settings.smoothing)
            if settings.triplet:
                losses["triplet"] += share * settings.triplet * batch_hard_triplet(metric, people, settings.margin)
        if settings.anchor and ADAPTED in heads:
            rgb = heads.get(FUSED, heads[ADAPTED]).identity[:, : batch["clean"].shape[1]]
            losses["anchor"] = settings.anchor * (1 - cosine_similarity(rgb, batch["clean"])).mean()
        if self.pupil:
            guess = self.pupil(heads["views"].identity)
            losses["teach"] = settings.teach * (1 - cosine_similarity(guess, batch["clean"])).mean()
        return losses


class Proxies:
    """A contrastive loss on camera-aware proxies (Wang et al., AAAI 2021), which needs no classifier.

    A proxy is the mean embedding of one person in one camera. The methods take crops' indices and their embeddings.
    """

    def __init__(self, embeddings: Tensor, people: np.ndarray, cameras: np.ndarray) -> None:
        pairs, of_crop = np.unique(np.stack([people, cameras], 1), axis=0, return_inverse=True)
        self._people, self._cameras = torch.tensor(pairs.T, device=embeddings.device)
        self._of_crop = torch.tensor(of_crop, device=embeddings.device)
        self.vectors = normalize(group_sums(self._of_crop, embeddings, len(pairs)))

    def pull(self, crops: Tensor, embeddings: Tensor, *, own_camera: bool) -> Tensor:
        """Pulls each crop to its person's proxies and away from others'. `own_camera` includes its camera's proxy."""
        own, logits = self._of_crop[crops], self._logits(embeddings)
        same = self._people == self._people[own, None]
        wanted = same if own_camera else same & (self._cameras != self._cameras[own, None])
        losses = softplus(logits.masked_fill(same, EXCLUDED).logsumexp(1, keepdim=True) - logits)
        return ((losses * wanted).sum(1) / wanted.sum(1).clamp(min=1)).sum() / wanted.any(1).sum().clamp(min=1)

    def within_camera(self, crops: Tensor, embeddings: Tensor) -> Tensor:
        own = self._of_crop[crops]
        elsewhere = self._cameras != self._cameras[own, None]
        return cross_entropy(self._logits(embeddings).masked_fill(elsewhere, EXCLUDED), own)

    def update(self, crops: Tensor, embeddings: Tensor) -> None:
        moved, places = self._of_crop[crops].unique(return_inverse=True)
        means = normalize(group_sums(places, embeddings.detach().float(), len(moved)))
        self.vectors = self.vectors.index_put((moved,), normalize(means.lerp(self.vectors[moved], MOMENTUM)))

    def _logits(self, embeddings: Tensor) -> Tensor:
        return (embeddings @ self.vectors.T).float() / TEMPERATURE


def group_sums(groups: Tensor, values: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.shape[1]).index_add(0, groups, values)
