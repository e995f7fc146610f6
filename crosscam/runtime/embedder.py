"""Crops to embeddings."""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np
from msgspec.structs import replace

from crosscam.engines.cache import Cache
from crosscam.engines.engine import CPU, Device, Engine, compute_pool
from crosscam.errors import InputError, ModelError
from crosscam.messages import Crop, Segment, TrackBatch
from crosscam.models import weights
from crosscam.models.catalogue import ModelCard


def _no_network(_: Sequence[np.ndarray]) -> list[np.ndarray]:
    raise InputError("this store's model stands for supplied embeddings, and cannot embed pictures")


def _network(
    card: ModelCard, cache: Cache | None, device: Device
) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    if card.supplied:
        return _no_network
    if card.format == "trained":
        # Imported late, since the body's libraries are slow to load and a trained model holds an embedder itself.
        from crosscam.runtime.trained import TrainedModel

        return TrainedModel(card, cache, device).embed_many
    height, width = card.pixels.height, card.pixels.width
    engine = Engine(weights.graph(card), card.pixels, height, width, device)
    return lambda crops: [outputs[0] for outputs in engine.many([cv2.resize(crop, (width, height)) for crop in crops])]


class Embedder:
    """Embeds crops with one model. A supplied model has no network, and only passes its own embeddings through."""

    def __init__(self, card: ModelCard, cache: Cache | None = None, device: Device = CPU) -> None:
        self.card, self._cache, self._batch = card, cache, device.batch
        self._network = _network(card, cache, device)
        self.dimensions = card.dimensions or len(self.embed(np.full((8, 8, 3), 127, np.uint8)))

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """A BGR crop of any size to a unit vector."""
        return self.embed_many([crop])[0]

    def embed_many(self, crops: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The same in the calling thread for several, which a GPU takes as a batch."""
        if not self._cache:
            return self._embed(crops)
        return [
            self._cache.recall(self.card.name, crop, lambda one: self._embed([one])[0], np.float32) for crop in crops
        ]

    def _embed(self, crops: Sequence[np.ndarray]) -> list[np.ndarray]:
        vectors = [each.ravel() for each in self._network(crops)]
        if not np.isfinite(vectors).all():
            raise ModelError(f"{self.card.reference} gives embeddings that are not finite numbers")
        return [(vector / max(np.linalg.norm(vector), 1e-12)).astype(np.float32) for vector in vectors]

    def embed_stored(self, images: Iterable[bytes]) -> list[np.ndarray]:
        """Crops as they travel and are stored, embedded on all cores."""
        images = list(images)
        batches = (images[start : start + self._batch] for start in range(0, len(images), self._batch))
        return [vector for vectors in compute_pool().map(self._embed_encoded, batches) for vector in vectors]

    def embed_tracks(self, tracks: Iterable[Sequence[Segment]]) -> list[list[Segment]]:
        """The same lists of segments, each crop with this model's embedding."""
        tracks, model = list(tracks), self.card.name
        images = [crop.image for own in tracks for each in own for crop in each.crops if crop.supplied_by != model]
        if not all(images):
            raise InputError(f"a crop has another model's embedding and no picture for {self.card.reference} to embed")
        vectors = iter(self.embed_stored(images))

        def embedded(crop: Crop) -> Crop:
            if crop.supplied_by == model:
                return crop
            return replace(crop, embedding=next(vectors).tobytes(), supplied_by="")

        return [[replace(each, crops=list(map(embedded, each.crops))) for each in own] for own in tracks]

    def embed_batches(self, batches: Sequence[TrackBatch]) -> list[TrackBatch]:
        embedded = zip(batches, self.embed_tracks(batch.segments for batch in batches), strict=True)
        return [replace(batch, model=self.card.name, segments=segments) for batch, segments in embedded]

    def _embed_encoded(self, images: Sequence[bytes]) -> list[np.ndarray]:
        return self.embed_many([cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR) for image in images])
