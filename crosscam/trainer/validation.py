"""Scores a network on the held-out people during training, and chooses the balance of MV-ReID's two halves."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from crosscam.engines.engine import compute_pool
from crosscam.errors import InputError
from crosscam.networks.assembly import ReidNetwork
from crosscam.runtime.trained import Preparation
from crosscam.trainer.batches import stack
from crosscam.trainer.datasets import first_per_camera
from crosscam.trainer.ranking import check_protocol, rank, squared_distances
from crosscam.trainer.splitting import Crops

BATCH = 16
OCCLUDED_VARIANTS = (1, 2)
BALANCES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.3, 1.6, 2.0, 3.0)
"""The lengths to try for the view branch's feature, relative to the RGB feature's."""
Scores = dict[str, float]


def can_be_scored(crops: Crops) -> bool:
    try:
        check_protocol(first_per_camera(crops.samples), crops.samples)
    except InputError:
        return False
    return True


class Validation:
    """Scores a network on held-out crops. Each person's first crop from each camera is a query, clean and occluded."""

    def __init__(self, network: ReidNetwork, crops: Crops, prepare: Preparation) -> None:
        self._network, self._crops, self._prepare = network, crops, prepare
        firsts = set(first_per_camera(crops.samples))
        self._queries = [index for index, sample in enumerate(crops.samples) if sample in firsts]

    @torch.no_grad()
    def measure(self) -> Scores:
        """Returns the scores at the `balance` with the best sum of clean and occluded mAP, without applying it."""
        network, halves = self._network.eval(), self._halves()
        if len(halves) == 1:
            return self._scores(halves[0])
        rgb, views = halves
        if not network.balanced:
            return self._scores(network.fuse(rgb, views))
        tried = {balance: self._scores(network.fuse(rgb, views, balance)) for balance in BALANCES}
        best = max(tried, key=lambda balance: tried[balance]["clean mAP"] + tried[balance]["occluded mAP"])
        parts = {"RGB half": self._scores(rgb), "view half": self._scores(views)}
        alone = {f"{part}, {name}": each[name] for part, each in parts.items() for name in each if name.endswith("mAP")}
        return tried[best] | alone | {"balance": best}

    def _halves(self) -> list[Tensor]:
        wanted = [(index, 0) for index in range(len(self._crops))]
        wanted += [(index, variant) for variant in OCCLUDED_VARIANTS for index in self._queries]
        parts, device = [], self._network.balance.device
        for start in range(0, len(wanted), BATCH):
            rows = compute_pool().map(lambda key: self._prepare(self._crops.read(*key)), wanted[start : start + BATCH])
            batch = {name: value.to(device) for name, value in stack(list(rows)).items()}
            parts.append([half.embedding for half in self._network.halves(batch)])
        return [torch.cat(half) for half in zip(*parts, strict=True)]

    def _scores(self, embeddings: Tensor) -> Scores:
        samples = self._crops.samples
        gallery, occluded = np.split(normalize(embeddings).cpu().numpy(), [len(samples)])
        queries = [samples[index] for index in self._queries]
        kinds = {"clean": (gallery[self._queries], queries), "occluded": (occluded, queries * len(OCCLUDED_VARIANTS))}
        return {
            f"{kind} {name}": score
            for kind, (vectors, asked) in kinds.items()
            for name, score in rank(squared_distances(vectors, gallery), asked, samples).scores.items()
            if name in ("mAP", "rank1")
        }
