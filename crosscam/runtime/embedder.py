"""Crops to embeddings."""

from collections.abc import Iterable

import cv2
import numpy as np

from crosscam.errors import ModelError
from crosscam.runtime import weights
from crosscam.runtime.catalogue import ModelCard
from crosscam.runtime.engine import Engine, compute_pool


class Embedder:
    def __init__(self, card: ModelCard) -> None:
        self.card = card
        self._engine = Engine(weights.graph(card), card.pixels, card.pixels.height, card.pixels.width)
        self.dimensions = len(self.embed(np.full((8, 8, 3), 127, np.uint8)))

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """A BGR crop of any size to a unit vector."""
        vector = self._engine(cv2.resize(crop, (self.card.pixels.width, self.card.pixels.height))).ravel()
        if not np.isfinite(vector).all():
            raise ModelError(f"{self.card.reference} gives embeddings that are not finite numbers")
        return (vector / max(np.linalg.norm(vector), 1e-12)).astype(np.float32)

    def embed_stored(self, images: Iterable[bytes]) -> list[np.ndarray]:
        """Crops as they travel and are stored, embedded on all cores."""
        return list(compute_pool().map(self._embed_encoded, images))

    def _embed_encoded(self, image: bytes) -> np.ndarray:
        return self.embed(cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR))
