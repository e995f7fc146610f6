"""Learns what in an embedding is the site and the camera, so that what remains is the person."""

import numpy as np
from msgspec import Struct
from scipy import sparse

SITE_PRIOR_PEOPLE = 5.0
CAMERA_PRIOR_PEOPLE = 8.0
"""A mean over so many people is half believed. With one person, the mean is that person."""
BIAS_HALF_LIFE_TRACKS = 100
WHITENING_PRIOR = 1.0
WHITENING_PRIOR_TRACKS = 600
WHITENING_FROM_PEOPLE = 30


def sum_by(labels: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    """Adds up the rows of `values` that share a label."""
    places = np.arange(len(labels) + 1)
    return sparse.csc_array((np.ones(len(labels), values.dtype), labels, places), (groups, len(labels))) @ values


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)


class Appearance(Struct):
    site_bias: np.ndarray
    camera_biases: dict[str, np.ndarray] = {}
    whitening: np.ndarray | None = None
    """Shrinks the directions in which one person differs between tracks, such as pose and light."""

    def bias(self, camera: str) -> np.ndarray:
        return self.camera_biases.get(camera, self.site_bias)

    def looks(self, centred: np.ndarray) -> np.ndarray:
        return unit(centred if self.whitening is None else centred @ self.whitening)

    def learn_biases(self, vectors: np.ndarray, people: np.ndarray, cameras: np.ndarray) -> None:
        """From tracks in order of age. Each person counts once, and recent ones most, which follows day and night."""
        site_mean, seen = _mean_over_people(vectors, people, np.ones(len(people)))
        self.site_bias = site_mean * np.float32(seen / (seen + SITE_PRIOR_PEOPLE))
        for camera in np.unique(cameras):
            own = cameras == camera
            recency = 0.5 ** (np.arange(own.sum())[::-1] / BIAS_HALF_LIFE_TRACKS)
            mean, seen = _mean_over_people(vectors[own], people[own], recency)
            self.camera_biases[str(camera)] = self.site_bias + (mean - site_mean) * np.float32(
                seen / (seen + CAMERA_PRIOR_PEOPLE)
            )

    def learn_whitening(self, centred: np.ndarray, people: np.ndarray) -> None:
        _, labels, counts = np.unique(people, return_inverse=True, return_counts=True)
        if np.count_nonzero(counts > 1) < WHITENING_FROM_PEOPLE:
            return
        centred = unit(centred)
        residuals = centred - (sum_by(labels, centred, len(counts)) / counts[:, None].astype(np.float32))[labels]
        spreads, directions = np.linalg.eigh(residuals.T @ residuals)
        prior = WHITENING_PRIOR + WHITENING_PRIOR_TRACKS / (len(people) - len(counts))
        self.whitening = (directions / np.sqrt(spreads / (spreads.mean() + 1e-9) + prior)).astype(np.float32)


def _mean_over_people(vectors: np.ndarray, people: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean, and how many people's worth of evidence it rests on beyond the first."""
    _, labels, counts = np.unique(people, return_inverse=True, return_counts=True)
    shares = (weights / counts[labels]).astype(np.float32)
    return shares @ vectors / shares.sum(), max(0.0, float(shares.sum()) - 1)
