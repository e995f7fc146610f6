"""Trains a network to find occluders, and its second tail to embed an occluded person as if they were in full view."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from crosscam.trainer.batches import Batch
from crosscam.trainer.loop import TrainingTask
from crosscam.trainer.losses import Proxies
from crosscam.trainer.recipe import Schedule
from crosscam.trainer.trunk import Trunk

NEW_CROPS = 12
"""Number of newly occluded crops per step. Each is reused `LAG` steps later, since it is so slow to make."""
LAG = 50
CLEAR_CROPS = 8
"""Number of unoccluded crops per step, so that a crop that is mistaken for an occluded one keeps its embedding."""
SHOWN_CROPS = 32
"""Number of further unoccluded crops per step. They train only the visibility network, which costs little."""
EPOCHS = 5
WEIGHTS = {"person": 1.0, "covered": 5.0, "clear": 20.0, "visibility": 4.0}
VISIBILITY_RATE_FACTOR = 4.0


class OcclusionObjective(nn.Module):
    """The losses of the visibility network and the second tail. The first tail is their teacher, and is not trained."""

    def __init__(self, trunk: Trunk, people: np.ndarray, seed: int = 0) -> None:
        super().__init__()
        network, self._trunk, self._seed = trunk.network, trunk, seed
        self.tail, self.visibility = network.covered, network.visibility
        self.tail.load_state_dict(network.clear.state_dict())
        self._wanted = trunk.embeddings()
        self._proxies = Proxies(self._wanted, people, trunk.cameras)
        self._made: dict[int, Batch] = {}

    def _occluded(self, step: int) -> Batch:
        crops, random = self._trunk.crops, np.random.default_rng([self._seed, step + LAG])
        chosen, pictures, masks = random.integers(len(crops), size=NEW_CROPS), [], []
        variants, flips = random.integers(1, 2**31, NEW_CROPS), random.choice((-1, 1), NEW_CROPS)
        for index, variant, across in zip(chosen, variants, flips, strict=True):
            picture, covered = crops.occluded(index, variant)
            pictures.append(picture[:, ::across])
            masks.append(1 - covered[:, ::across].astype(np.float32))
        features = self._trunk(pictures)
        visible = np.stack([cv2.resize(each, features.shape[:1:-1], interpolation=cv2.INTER_AREA) for each in masks])
        return {"features": features.half(), "crops": torch.from_numpy(chosen), "visible": torch.from_numpy(visible)}

    def batch(self, step: int) -> Batch:
        """Makes a step's batch. It depends only on the seed and the step, so a resumed training sees the same one."""
        new = self._made[step] = self._occluded(step)
        again = self._made.pop(step - LAG, None) or self._occluded(step - LAG)
        clear = np.random.default_rng([self._seed, step, 1]).integers(len(self._wanted), size=CLEAR_CROPS + SHOWN_CROPS)
        plain = {
            "features": self._trunk.of(clear),
            "crops": torch.from_numpy(clear),
            "visible": torch.ones(len(clear), *new["visible"].shape[1:]),
        }
        batch = {name: torch.cat([new[name], again[name], plain[name]]) for name in plain}
        return batch | {"features": batch["features"].contiguous(memory_format=torch.channels_last)}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        crops, covered, taught = batch["crops"], 2 * NEW_CROPS, 2 * NEW_CROPS + CLEAR_CROPS
        logits = self.visibility(batch["features"])
        embeddings = self.tail(batch["features"][:taught], logits[:taught])
        misses = 1 - (embeddings * self._wanted[crops[:taught]]).sum(1)
        losses = {
            "person": self._proxies.pull(crops[:covered], embeddings[:covered], own_camera=True),
            "covered": misses[:covered].mean(),
            "clear": misses[covered:].mean(),
            "visibility": binary_cross_entropy_with_logits(logits[:, 0], batch["visible"]),
        }
        return {name: WEIGHTS[name] * loss for name, loss in losses.items()}

    def task(self, steps: int, seconds: float = math.inf) -> TrainingTask:
        epochs = min(EPOCHS, steps)
        factors = self._trunk.network.rate_factors()
        factors |= dict.fromkeys(self.visibility.parameters(), VISIBILITY_RATE_FACTOR)
        schedule = Schedule(epochs=epochs, rate=1e-3, weight_decay=0.01)
        return TrainingTask(
            "occluders", self, self.batch, steps // epochs, schedule, dict, rate_factors=factors, seconds=seconds
        )
