"""A contrastive loss on camera-aware proxies (Wang et al., AAAI 2021), which needs no classifier for its labels."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, softplus

from crosscam.networks.mv_reid import EXCLUDED

TEMPERATURE = 0.07
MOMENTUM = 0.2


class Proxies:
    """The mean embedding of each person in each camera. Its methods take the crops' indices and embeddings."""

    def __init__(self, embeddings: Tensor, people: np.ndarray, cameras: np.ndarray) -> None:
        pairs, of_crop = np.unique(np.stack([people, cameras], 1), axis=0, return_inverse=True)
        self._people, self._cameras = torch.tensor(pairs.T, device=embeddings.device)
        self._of_crop = torch.tensor(of_crop, device=embeddings.device)
        self.vectors = normalize(group_sums(self._of_crop, embeddings, len(pairs)))

    def pull(self, crops: Tensor, embeddings: Tensor, *, own_camera: bool) -> Tensor:
        """Each of a person's proxies against all strangers. Those of other cameras teach the most."""
        own, logits = self._of_crop[crops], self._logits(embeddings)
        same = self._people == self._people[own, None]
        wanted = same if own_camera else same & (self._cameras != self._cameras[own, None])
        losses = softplus(logits.masked_fill(same, EXCLUDED).logsumexp(1, keepdim=True) - logits)
        return ((losses * wanted).sum(1) / wanted.sum(1).clamp(min=1)).sum() / wanted.any(1).sum().clamp(min=1)

    def within_camera(self, crops: Tensor, embeddings: Tensor) -> Tensor:
        own = self._of_crop[crops]
        elsewhere = self._cameras != self._cameras[own, None]
        return cross_entropy(self._logits(embeddings).masked_fill(elsewhere, EXCLUDED), own)

    def follow(self, crops: Tensor, embeddings: Tensor) -> None:
        moved, places = self._of_crop[crops].unique(return_inverse=True)
        means = normalize(group_sums(places, embeddings.detach().float(), len(moved)))
        self.vectors = self.vectors.index_put((moved,), normalize(means.lerp(self.vectors[moved], MOMENTUM)))

    def _logits(self, embeddings: Tensor) -> Tensor:
        return (embeddings @ self.vectors.T).float() / TEMPERATURE


def group_sums(groups: Tensor, values: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.shape[1]).index_add(0, groups, values)
