"""Trains the eraser on occluders whose places are known, because they were pasted."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from crosscam.networks.eraser import OccluderFinder
from crosscam.runtime.engine import compute_pool
from crosscam.runtime.eraser import HEIGHT, WIDTH, is_occluded
from crosscam.trainer.batches import Batch, stack
from crosscam.trainer.loop import Task
from crosscam.trainer.recipe import Schedule
from crosscam.trainer.splitting import Crops, Split

BATCH, EPOCHS = 24, 5
OCCLUDED = 0.7
CHECKED_BATCHES = 40


class EraserObjective(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = OccluderFinder()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return {"cover": binary_cross_entropy_with_logits(self.network(batch["crop"]), batch["covered"])}


def eraser_task(objective: EraserObjective, people: Split, steps: int, seed: int) -> Task:
    epochs = min(EPOCHS, steps)
    return Task(
        "eraser",
        objective,
        lambda step: covered_batch(people.train, [seed, step]),
        steps // epochs,
        Schedule(epochs=epochs, rate=6e-3, weight_decay=0.02, checks=1),
        lambda: _check(objective.network, people.held_out, min(steps, CHECKED_BATCHES)) if people.held_out else {},
    )


def covered_batch(crops: Crops, seed: list[int]) -> Batch:
    """Nothing about these is cached, so every occluder is a new one."""

    def row(random: np.random.Generator) -> dict[str, np.ndarray]:
        index = int(random.integers(len(crops)))
        if random.random() < OCCLUDED:
            crop, covered = crops.occluded(index, int(random.integers(2**31)))
        else:
            crop, covered = crops.read(index), np.zeros((HEIGHT, WIDTH))
        small = cv2.resize(covered.astype(np.float32), (WIDTH // 4, HEIGHT // 4), interpolation=cv2.INTER_AREA)
        across = random.choice((-1, 1))
        return {"crop": cv2.resize(crop, (WIDTH, HEIGHT))[:, ::across], "covered": small[:, ::across]}

    return stack(list(compute_pool().map(row, np.random.default_rng(seed).spawn(BATCH))))


def _check(network: OccluderFinder, crops: Crops, count: int) -> dict[str, float]:
    batches, device = [covered_batch(crops, [step]) for step in range(count)], next(network.parameters()).device
    logits = torch.cat([network(batch["crop"].to(device)).cpu() for batch in batches]).numpy()
    covered = torch.cat([batch["covered"] for batch in batches]).numpy() > 0.5
    touched, occluded = np.array([is_occluded(each) for each in logits]), covered.any(axis=(1, 2))
    erased = (logits > 0) & touched[:, None, None]
    shares = {
        "IoU": (erased & covered).sum() / max(1, (erased | covered).sum()),
        "occluded crops erased": touched[occluded].mean(),
        "clean crops erased": touched[~occluded].sum() / max(1, (~occluded).sum()),
    }
    return {name: round(100 * float(share), 1) for name, share in shares.items()}
