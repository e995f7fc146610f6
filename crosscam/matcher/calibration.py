"""Learns what a similarity means for this model at this site."""

import numpy as np
from msgspec import Struct

CROP_NOISE = 0.5
"""The noise in one crop, relative to what stays the same throughout a track."""
HALVES_TO_TRACKS = 0.75
"""Two tracks of a person are less alike than two halves of one track, by about this factor."""
PRIOR_PAIRS = 3.0
PRESUMED_SAME_WEIGHT, PRESUMED_STRANGER_WEIGHT = 0.3, 0.05
"""What a pair counts for when only the linker's own judgement says what it is."""
MIDPOINT = 0.52
"""Where, from strangers to one person, a similarity says nothing either way."""
PERSISTENT_SHARE = 0.8
"""The share of the variance that more tracks do not average away."""
SHARPNESS = 0.6
"""Look-alikes are commoner than a Gaussian allows, so its odds are tempered."""
SMALLEST_SPREAD = 0.06


def reliability(crops: np.ndarray) -> np.ndarray:
    return crops / (crops + CROP_NOISE)


class Calibration(Struct):
    same: float = 0.7
    strangers: float = 0.35
    spread: float = 0.15
    usual_commonness: float = 0.0
    newcomers: float = 0.5
    """The share of tracks that show someone new."""

    def log_odds(self, similarity: np.ndarray, first_weight: np.ndarray, second_weight: np.ndarray) -> np.ndarray:
        """How much a mean similarity between two groups of tracks speaks for their being one person."""
        noise = (1 / np.maximum(first_weight, 1e-6) + 1 / np.maximum(second_weight, 1e-6)) / 2
        variance = self.spread**2 * (PERSISTENT_SHARE + (1 - PERSISTENT_SHARE) * noise)
        distance = self.same - self.strangers
        return SHARPNESS * distance / variance * (similarity - self.strangers - MIDPOINT * distance)

    def learn(self, halves: np.ndarray, linked: np.ndarray, together: np.ndarray, unlinked: np.ndarray) -> None:
        """From similarities of pairs. `halves` and `together` are certain; the other two are the linker's own view."""
        prior = Calibration()
        alike = _moments((halves, 1), (np.array([prior.same + 0.15]), 1))[0]
        # Until strangers have been seen, the more alike a model finds one person, the more alike it finds everyone.
        expected = np.clip(1 - 3 * (1 - alike), 0.2, 0.6) + np.array([-0.1, 0.1])
        self.strangers, stranger_variance = _moments((together, 1), (unlinked, PRESUMED_STRANGER_WEIGHT), (expected, 1))
        anchor = self.strangers + HALVES_TO_TRACKS * (alike - self.strangers) + np.array([-0.15, 0.15])
        anchor_weight = (PRIOR_PAIRS + len(halves)) / 2
        self.same, same_variance = _moments((linked, PRESUMED_SAME_WEIGHT), (anchor, anchor_weight))
        self.spread = max(SMALLEST_SPREAD, float(np.sqrt((same_variance + stranger_variance) / 2)))
        self.same = max(self.same, self.strangers + self.spread)


def _moments(*samples: tuple[np.ndarray, float]) -> tuple[float, float]:
    """The mean and variance of several samples, each with the weight of one of its values."""
    total = sum(len(values) * weight for values, weight in samples)
    mean = sum(float(values.sum()) * weight for values, weight in samples) / total
    return mean, sum(float(np.square(values - mean).sum()) * weight for values, weight in samples) / total
