"""The reid_worker stage. It keeps no state, so any number of them can share the cameras."""

from collections.abc import Sequence

from msgspec.structs import replace

from crosscam.messages import TrackBatch
from crosscam.runtime.embedder import Embedder


class ReidStage:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def handle(self, batches: Sequence[TrackBatch]) -> list[TrackBatch]:
        """The same batches in the same order, each crop with its embedding. Cameras may be mixed."""
        images = (crop.image for batch in batches for segment in batch.segments for crop in segment.crops)
        vectors = iter(self._embedder.embed_stored(images))
        return [
            replace(
                batch,
                model=self._embedder.card.name,
                segments=[
                    replace(segment, crops=[replace(crop, embedding=next(vectors).tobytes()) for crop in segment.crops])
                    for segment in batch.segments
                ],
            )
            for batch in batches
        ]
