"""Holds people out of training, and gives each crop its fixed occluded variants."""

import hashlib
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crosscam.engines.cache import fingerprint
from crosscam.errors import InputError
from crosscam.trainer.datasets import Sample
from crosscam.trainer.occlusion import occlude

CROWD = 50
"""Occluders come from within blocks of this many people, so that a training on fewer people still hits the cache."""
KEPT_BYTES = 2**30


class Crops:
    """Labelled crops. Variant 0 is the original, and the others have occluders that are the same in every run."""

    def __init__(self, people: Sequence[Sequence[Sample]]) -> None:
        self.samples = [sample for own in people for sample in own]
        self.labels = np.repeat(np.arange(len(people)), [len(own) for own in people])
        self.people = len(people)
        self._kept: dict[tuple[int, int], np.ndarray] = {}
        self._kept_bytes = 0

    def __len__(self) -> int:
        return len(self.samples)

    def first(self, crops: int) -> "Crops":
        """Returns the first `crops` crops, grouped by person as before."""
        return Crops([list(own) for _, own in itertools.groupby(self.samples[:crops], lambda each: each.person)])

    def read(self, index: int, variant: int = 0) -> np.ndarray:
        """Returns a variant of a crop. Do not modify it: crops are slow to make, so the first gigabyte is cached."""
        crop = self._kept.get((index, variant))
        if crop is None:
            crop = self.occluded(index, variant)[0] if variant else self.samples[index].picture()
            if self._kept_bytes < KEPT_BYTES:
                self._kept[index, variant] = crop
                self._kept_bytes += crop.nbytes
        return crop

    def occluded(self, index: int, variant: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns an occluded variant of a crop, and the mask of the occluder's pixels."""
        crop = self.read(index)
        random = np.random.default_rng([variant, *fingerprint(crop)])
        label = self.labels[index]
        first = max(0, min(label // CROWD * CROWD, self.people - 2))
        start, stop, own, after = np.searchsorted(self.labels, (first, first + CROWD, label, label + 1))
        other = random.choice(np.r_[start:own, after:stop])
        return occlude(crop, self.read(other), random)


class Split(NamedTuple):
    train: Crops
    held_out: Crops | None


def split(samples: Sequence[Sample], held_out: int, most: int | None = None) -> Split:
    """Holds out up to `held_out` people, but a fifth at most. `most` limits how many of the rest are trained on."""
    people: dict[str, list[Sample]] = {}
    for sample in samples:
        people.setdefault(sample.person, []).append(sample)
    shuffled = [people[name] for name in sorted(people, key=lambda name: hashlib.sha256(ascii(name).encode()).digest())]
    if len(shuffled) < 2:
        raise InputError(f"training needs readable pictures of two people or more, and found {len(shuffled)}")
    count = min(held_out, len(shuffled) // 5)
    count = count if count >= 2 else 0
    return Split(Crops(shuffled[count:][:most]), Crops(shuffled[:count]) if count else None)
