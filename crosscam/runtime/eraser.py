"""Paints over whatever stands in front of a person, so that no later network takes it for them."""

from pathlib import Path

import cv2
import numpy as np

from crosscam.runtime.cache import Cache
from crosscam.runtime.catalogue import sha256_of
from crosscam.runtime.engine import NamedEngine

HEIGHT, WIDTH = 128, 64
GREY = (104, 116, 124)
SURE_LOGIT, SURE_SHARE = 2.0, 0.1
"""A crop is touched only if this much of it is surely covered: erasing a person costs more than missing an occluder."""
MOST_ERASED = 0.75


def is_occluded(logits: np.ndarray) -> bool:
    return bool((logits > SURE_LOGIT).mean() >= SURE_SHARE and (logits > 0).mean() <= MOST_ERASED)


class Eraser:
    def __init__(self, graph: Path, cache: Cache | None = None) -> None:
        self._engine, self._cache, self._name = NamedEngine(graph), cache, f"eraser-{sha256_of(graph)[:12]}"

    def __call__(self, crop: np.ndarray) -> np.ndarray:
        """A BGR crop with its occluder in plain grey, or the very same crop."""
        logits = self._cache.recall(self._name, crop, self._logits, np.float16) if self._cache else self._logits(crop)
        if not is_occluded(logits):
            return crop
        covered = cv2.resize(logits.reshape(-1, WIDTH // 4).astype(np.float32), crop.shape[1::-1]) > 0
        return np.where(covered[..., None], np.array(GREY, np.uint8), crop)

    def _logits(self, crop: np.ndarray) -> np.ndarray:
        return self._engine(crop=cv2.resize(crop, (WIDTH, HEIGHT)))["covered"].astype(np.float16)
