"""Fills a model's collection in Milvus from the stored crops, newest first."""

import concurrent.futures
import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from crosscam.engines.engine import CORES
from crosscam.matcher.assembly import weighted_mean
from crosscam.messages import Segment
from crosscam.runtime.embedder import Embedder
from crosscam.store.expiry import Expiry
from crosscam.store.files import DamagedError
from crosscam.store.history import pages
from crosscam.store.site_store import SiteStore

log = logging.getLogger(__name__)

PAGE = 2000
TRACKS_AT_ONCE = 4 * CORES
"""Few, since the cameras' own crops queue behind them."""

Vectors = dict[str, np.ndarray]


class Indexing:
    """It keeps no position: what the collection holds is done. So it can be killed, and a model that comes back
    costs only the tracks that it missed.

    Another thread loads the model and embeds. Only the caller's thread writes, so no erased track gets a vector.
    """

    def __init__(self, store: SiteStore, load: Callable[[], Embedder]) -> None:
        self._store = store
        self.closed: deque[str] = deque()
        """The caller adds the tracks that close meanwhile."""
        self._thread = ThreadPoolExecutor(1, "indexing")
        self._loaded = self._thread.submit(load)
        self._work = self._embed_missing()
        self._coming = self._thread.submit(self._next)

    @property
    def embedder(self) -> Embedder:
        return self._loaded.result()

    def advance(self, *, wait: bool) -> bool:
        """Stores what has been embedded. True when only a few of the latest tracks are left."""
        while wait or self._coming.done():
            if self.step(None):
                return True
        return False

    def step(self, seconds: float | None) -> bool:
        """Stores the next few vectors, if they come within this time. True when there are no more."""
        if not concurrent.futures.wait([self._coming], seconds).done:
            return False
        if (vectors := self._coming.result()) is None:
            return True
        self._coming = self._thread.submit(self._next)
        self._keep(vectors)
        return False

    def finish(self) -> None:
        self.advance(wait=True)
        self._keep(self._embed(self._take_closed(len(self.closed))))

    def _next(self) -> Vectors | None:
        return next(self._work, None)

    def _keep(self, vectors: Vectors) -> None:
        tracks = self._store.history.tracks(vectors)
        self._store.vectors.upsert(self.embedder.card.name, [(track, vectors[track.id]) for track in tracks])

    def _embed_missing(self) -> Iterator[Vectors]:
        store, model = self._store, self.embedder.card.name
        Expiry(store.history).add_model(model)
        if not store.vectors.exists(model):
            store.vectors.create(model, self.embedder.dimensions)
        tracks = (track.id for track in store.history.newest_tracks() if track.weight and not track.open)
        for page in pages(tracks, PAGE):
            yield from map(self._embed, pages(store.vectors.missing(model, page), TRACKS_AT_ONCE))
        while len(self.closed) > TRACKS_AT_ONCE:
            yield self._embed(self._take_closed(TRACKS_AT_ONCE))

    def _take_closed(self, count: int) -> list[str]:
        return [self.closed.pop() for _ in range(count)]

    def _embed(self, tracks: Sequence[str]) -> Vectors:
        embedded = self.embedder.embed_tracks([self.segments(track) for track in tracks])
        crops = ([crop for segment in segments for crop in segment.crops] for segments in embedded)
        return {track: weighted_mean(own)[0] for track, own in zip(tracks, crops, strict=True) if own}

    def segments(self, track: str) -> list[Segment]:
        """Empty for a track that was erased meanwhile. One damaged file must not keep a site on its old model."""
        try:
            return self._store.segments(track)
        except DamagedError as error:
            if list(self._store.history.tracks([track])):
                log.warning("%s, so searches will not find that track", error)
            return []
