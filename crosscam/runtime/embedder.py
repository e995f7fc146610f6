"""Crops to embeddings."""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np
from msgspec.structs import replace

from crosscam.errors import ModelError
from crosscam.messages import Segment, TrackBatch
from crosscam.runtime import weights
from crosscam.runtime.cache import Cache
from crosscam.runtime.catalogue import ModelCard
from crosscam.runtime.engine import Engine, compute_pool


def _network(card: ModelCard, cache: Cache | None) -> Callable[[np.ndarray], np.ndarray]:
    if card.format == "trained":
        # Imported late, since the body's libraries are slow to load and a trained model holds an embedder itself.
        from crosscam.runtime.trained import TrainedModel

        return TrainedModel(card, cache).embed
    height, width = card.pixels.height, card.pixels.width
    engine = Engine(weights.graph(card), card.pixels, height, width)
    return lambda crop: engine(cv2.resize(crop, (width, height)))


class Embedder:
    def __init__(self, card: ModelCard, cache: Cache | None = None) -> None:
        self.card, self._cache = card, cache
        self._network = _network(card, cache)
        self.dimensions = len(self.embed(np.full((8, 8, 3), 127, np.uint8)))

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """A BGR crop of any size to a unit vector."""
        return self._cache.recall(self.card.name, crop, self._embed, np.float32) if self._cache else self._embed(crop)

    def _embed(self, crop: np.ndarray) -> np.ndarray:
        vector = self._network(crop).ravel()
        if not np.isfinite(vector).all():
            raise ModelError(f"{self.card.reference} gives embeddings that are not finite numbers")
        return (vector / max(np.linalg.norm(vector), 1e-12)).astype(np.float32)

    def embed_stored(self, images: Iterable[bytes]) -> list[np.ndarray]:
        """Crops as they travel and are stored, embedded on all cores."""
        return list(compute_pool().map(self._embed_encoded, images))

    def embed_tracks(self, tracks: Iterable[Sequence[Segment]]) -> list[list[Segment]]:
        """The same lists of segments, each crop with this model's embedding."""
        tracks = list(tracks)
        vectors = iter(self.embed_stored(crop.image for own in tracks for each in own for crop in each.crops))
        return [
            [
                replace(each, crops=[replace(crop, embedding=next(vectors).tobytes()) for crop in each.crops])
                for each in own
            ]
            for own in tracks
        ]

    def embed_batches(self, batches: Sequence[TrackBatch]) -> list[TrackBatch]:
        embedded = zip(batches, self.embed_tracks(batch.segments for batch in batches), strict=True)
        return [replace(batch, model=self.card.name, segments=segments) for batch, segments in embedded]

    def _embed_encoded(self, image: bytes) -> np.ndarray:
        return self.embed(cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR))
