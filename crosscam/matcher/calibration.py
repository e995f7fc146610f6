"""Learns what a similarity means for this model at this site."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

CROP_NOISE = 0.5
"""The noise in one crop, relative to what stays the same throughout a track."""
HALVES_TO_TRACKS = 0.75
"""Two tracks of a person are less alike than two halves of one track, by about this factor."""
PRIOR_PAIRS = 3.0
UNSURE_PAIRS = 10.0
"""With so few pairs seen of one person, a low score counts half: how low one person can score is not yet known."""
PRESUMED_SAME_WEIGHT, PRESUMED_STRANGER_WEIGHT = 0.3, 0.3
"""What a pair counts for when only the linker's own judgement says what it is."""
MIDPOINT = 0.535
"""Where, from strangers to one person, a similarity says nothing either way."""
MIDPOINT_RISE = 0.08
"""How far that rises for groups of many tracks, whose low score can no longer be put down to a bad crop."""
PERSISTENT_SHARE = 0.8
"""The share of the variance that more tracks do not average away."""
SHARPNESS = 0.7
"""Look-alikes are commoner than a Gaussian allows, so its odds are tempered."""
SMALLEST_SPREAD = 0.06


def reliability(crops: np.ndarray) -> np.ndarray:
    return crops / (crops + CROP_NOISE)


class Calibration(Struct):
    same: float = 0.7
    strangers: float = 0.35
    spread: float = 0.15
    same_pairs: float = 0.0
    usual_commonness: float = 0.0
    newcomers: float = 0.5
    """The share of tracks that show someone new."""

    def log_odds(self, similarity: np.ndarray, first_weight: np.ndarray, second_weight: np.ndarray) -> np.ndarray:
        """How much a mean similarity between two groups of tracks speaks for their being one person."""
        noise = (1 / np.maximum(first_weight, 1e-6) + 1 / np.maximum(second_weight, 1e-6)) / 2
        variance = self.spread**2 * (PERSISTENT_SHARE + (1 - PERSISTENT_SHARE) * noise)
        distance = self.same - self.strangers
        midpoint = MIDPOINT + MIDPOINT_RISE * (1 - np.minimum(noise, 1.5))
        odds = SHARPNESS * distance / variance * (similarity - self.strangers - midpoint * distance)
        return np.maximum(odds, odds / (1 + UNSURE_PAIRS / (PRIOR_PAIRS + self.same_pairs)))

    def learn(self, halves: np.ndarray, linked: np.ndarray, together: np.ndarray, unlinked: np.ndarray) -> None:
        """From similarities of pairs. `halves` and `together` are certain; the other two are the linker's own view."""
        alike, _ = Belief(0.85, 0.1, 1).updated((halves, 1))
        # Until strangers have been seen, the more alike a model finds one person, the more alike it finds everyone.
        expected = Belief(float(np.clip(1 - 3 * (1 - alike), 0.2, 0.6)), 0.1, 1)
        self.strangers, stranger_variance = expected.updated((together, 1), (unlinked, PRESUMED_STRANGER_WEIGHT))
        expected = Belief(self.strangers + HALVES_TO_TRACKS * (alike - self.strangers), 0.15, PRIOR_PAIRS + len(halves))
        self.same, same_variance = expected.updated((linked, PRESUMED_SAME_WEIGHT))
        self.same_pairs = len(halves) + PRESUMED_SAME_WEIGHT * len(linked)
        self.spread = max(SMALLEST_SPREAD, float(np.sqrt((same_variance + stranger_variance) / 2)))
        self.same = max(self.same, self.strangers + self.spread)


class Belief(NamedTuple):
    """What similarities are expected to be, held as firmly as if seen in so many pairs."""

    mean: float
    spread: float
    pairs: float

    def updated(self, *samples: tuple[np.ndarray, float]) -> tuple[float, float]:
        """The mean and variance after these samples, each given with the weight of one of its values."""
        seen = sum(len(values) * weight for values, weight in samples)
        total = sum(float(values.sum()) * weight for values, weight in samples)
        scatter = sum(float(np.square(values - total / seen).sum()) * weight for values, weight in samples if seen)
        pairs = self.pairs + seen
        return (self.pairs * self.mean + total) / pairs, (self.pairs * self.spread**2 + scatter) / pairs
