"""Training batches. Each depends only on the seed and the step, so a resumed training sees the same batches."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from crosscam.body import FIXED_VIEWS, random_views
from crosscam.engines.engine import compute_pool
from crosscam.runtime.trained import Preparation
from crosscam.trainer.recipe import Data, Recipe
from crosscam.trainer.splitting import Crops

Batch = dict[str, Tensor]


def stack(rows: Sequence[Mapping[str, np.ndarray]]) -> Batch:
    return {name: torch.from_numpy(np.stack([row[name] for row in rows])) for name in rows[0]}


def balanced_batch(
    labels: np.ndarray, people: int, crops: int, random: np.random.Generator, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """Draws a PK batch from sorted labels: `crops` indices for each of `people` people, repeated if one has too few."""
    counts = np.bincount(labels)
    chances = counts * weights
    chosen = random.choice(len(counts), min(people, len(counts)), replace=False, p=chances / chances.sum())
    spans = zip(np.searchsorted(labels, chosen), counts[chosen], strict=True)
    return np.concatenate([start + np.resize(random.permutation(count), crops) for start, count in spans])


def augment(pictures: np.ndarray, data: Data, random: np.random.Generator) -> np.ndarray:
    """Flips, shifts and erases pictures (..., height, width, channels) at random, in the same way for all of them."""
    height, width = pictures.shape[-3:-1]
    if data.flip and random.random() < 0.5:
        pictures = pictures[..., ::-1, :]
    down, right = np.rint(random.uniform(-1, 1, 2) * data.shift * height * np.array([1, 0.5])).astype(int)
    pictures = pictures.take(np.arange(height) - down, -3, mode="clip").take(np.arange(width) - right, -2, mode="clip")
    if random.random() < data.random_erasing:
        # The areas and shapes of Zhong et al., "Random Erasing Data Augmentation", 2020.
        area, shape = random.uniform(0.02, 0.4) * height * width, random.uniform(0.3, 1 / 0.3)
        rows, columns = min(height, round((area * shape) ** 0.5)), min(width, round((area / shape) ** 0.5))
        top, left = random.integers((height - rows + 1, width - columns + 1))
        erased = pictures[..., top : top + rows, left : left + columns, :]
        erased[:] = random.integers(256, size=erased.shape, dtype=np.uint8)
    return pictures


class Batches:
    """Makes a step's batch: the network's inputs, each crop's `person`, and any frozen model's `clean` embedding."""

    def __init__(self, crops: Crops, prepare: Preparation, recipe: Recipe) -> None:
        self._crops, self._prepare, self._recipe = crops, prepare, recipe
        size = min(recipe.data.batch_people, crops.people) * recipe.data.batch_crops
        self.per_epoch = max(1, len(crops) // size)

    def __call__(self, step: int) -> Batch:
        data, random = self._recipe.data, np.random.default_rng([self._recipe.seed, step])
        indices = balanced_batch(self._crops.labels, data.batch_people, data.batch_crops, random)
        return stack(list(compute_pool().map(self._row, indices, random.spawn(len(indices)))))

    def _row(self, index: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        data, views = self._recipe.data, self._recipe.views
        variant = int(random.integers(1, data.variants + 1)) if random.random() < data.occluded else 0
        viewpoints = random_views(random, views.drawn, views.drawn_from) if views else FIXED_VIEWS
        row = self._prepare(self._crops.read(index, variant), viewpoints)
        for name in ("crop", "views"):
            if name in row:
                row[name] = augment(row[name], data, random)
        if frozen := self._prepare.frozen:
            row["clean"] = frozen.embed(self._crops.read(index)) if variant else row["frozen"]
        return {**row, "person": self._crops.labels[index]}
