"""The embedder, which adds embeddings to the tracks that the stages pass on."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from msgspec.structs import replace

from crosscam.engines.cache import Cache
from crosscam.engines.engine import CPU, Device, compute_pool
from crosscam.errors import InputError
from crosscam.messages import Crop, Segment, TrackBatch
from crosscam.models.catalogue import ModelCard
from crosscam.runtime.encoder import Encoder


class Embedder(Encoder):
    """Embeds crops and tracks with the model that `card` describes. Any number of threads may share one.

    A supplied model has no network, so it only passes its own embeddings through.
    """

    def __init__(self, card: ModelCard, cache: Cache | None = None, device: Device = CPU) -> None:
        self._batch, network = device.batch, None
        if card.format == "trained":
            from crosscam.runtime.trained import TrainedModel  # The body's libraries are slow to import.

            network = TrainedModel(card, cache, device).embed_many
        super().__init__(card, cache, device, network)

    def embed_stored(self, images: Iterable[bytes]) -> list[np.ndarray]:
        """Embeds JPEG-encoded crops, as messages and the store hold them, on all cores."""
        images = list(images)
        batches = (images[start : start + self._batch] for start in range(0, len(images), self._batch))
        return [vector for vectors in compute_pool().map(self._embed_encoded, batches) for vector in vectors]

    def embed_tracks(self, tracks: Iterable[Sequence[Segment]]) -> list[list[Segment]]:
        """Returns a copy of each track's segments, in which every crop has this model's embedding."""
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
        """Returns a copy of each message with its crops embedded, and marked with this model's name."""
        embedded = zip(batches, self.embed_tracks(batch.segments for batch in batches), strict=True)
        return [replace(batch, model=self.card.name, segments=segments) for batch, segments in embedded]

    def _embed_encoded(self, images: Sequence[bytes]) -> list[np.ndarray]:
        return self.embed_many([cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR) for image in images])
