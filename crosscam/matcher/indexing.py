"""Keeps Milvus in step with the history: applies the backlog, and embeds stored crops again for missing vectors."""

import concurrent.futures
import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from crosscam.matcher.assembly import weighted_mean
from crosscam.store.backlog import Backlog, Rows
from crosscam.store.expiry import Expiry
from crosscam.store.history import pages
from crosscam.store.scrubbing import Scrubber
from crosscam.store.site_store import SiteStore
from crosscam.store.upserts import Upserts
from crosscam.store.writer import TakenOverError, Writer

if TYPE_CHECKING:
    from crosscam.runtime.embedder import Embedder

log = logging.getLogger(__name__)

PAGE = 2000
TRACKS_PER_CORE = 4
"""Number of tracks embedded at once for each core. It is small, because the cameras' own crops queue behind them."""
REBUILD_STEP_SECONDS = 0.1


def _embed_stored(store: SiteStore, embedder: "Embedder", tracks: Sequence[str]) -> dict[str, np.ndarray]:
    embedded = embedder.embed_tracks([store.readable_segments(track) for track in tracks])
    crops = ([crop for segment in segments for crop in segment.crops] for segments in embedded)
    return {track: weighted_mean(own)[0] for track, own in zip(tracks, crops, strict=True) if own}


def _upsert(store: SiteStore, model: str, vectors: dict[str, np.ndarray], epoch: int) -> None:
    """Writes the vectors of those tracks that are still in the history."""
    Upserts(store).upsert(model, [(track, vectors[track.id]) for track in store.history.tracks(vectors)], epoch)


class Indexing:
    """Fills a model's collection by embedding the stored tracks that it lacks, newest first.

    The collection is the only record of progress, so this is safe to kill, and a model that returns costs only the
    tracks that it missed. Another thread embeds, but only the caller writes, so no erased track gets a vector.
    """

    def __init__(self, store: SiteStore, load: Callable[[], "Embedder"], epoch: int) -> None:
        self._store, self._epoch = store, epoch
        self.closed: deque[str] = deque()
        """The ids of tracks that have closed since indexing began. The caller adds them."""
        self._thread = ThreadPoolExecutor(1, "indexing")
        self._loaded = self._thread.submit(load)
        self._work = self._embed_missing()
        self._next_batch = self._thread.submit(next, self._work, None)

    @property
    def embedder(self) -> "Embedder":
        return self._loaded.result()

    def advance(self, *, wait: bool) -> bool:
        """Stores what has been embedded so far. Returns True when only a few of the latest tracks are left."""
        while wait or self._next_batch.done():
            if self.step(None):
                return True
        return False

    def step(self, seconds: float | None) -> bool:
        """Stores the next batch of vectors if it is ready within this time. Returns True when none are left."""
        if not concurrent.futures.wait([self._next_batch], seconds).done:
            return False
        if (vectors := self._next_batch.result()) is None:
            return True
        self._next_batch = self._thread.submit(next, self._work, None)
        self._upsert(vectors)
        return False

    def finish(self) -> None:
        self.advance(wait=True)
        self._upsert(self._embed(self._take_closed(len(self.closed))))

    def _upsert(self, vectors: dict[str, np.ndarray]) -> None:
        _upsert(self._store, self.embedder.card.name, vectors, self._epoch)

    def _embed_missing(self) -> Iterator[dict[str, np.ndarray]]:
        from crosscam.engines.engine import CORES  # Imported late, because a correction from the shell needs no engine.

        store, model, at_once = self._store, self.embedder.card.name, TRACKS_PER_CORE * CORES
        Expiry(store.history).add_model(model)
        if not store.vectors.is_sound(model):
            store.vectors.create(model, self.embedder.dimensions)
        tracks = (track.id for track in store.history.newest_tracks() if track.weight and not track.open)
        for page in pages(tracks, PAGE):
            yield from map(self._embed, pages(store.vectors.missing(model, page), at_once))
        while len(self.closed) > at_once:
            yield self._embed(self._take_closed(at_once))

    def _take_closed(self, count: int) -> list[str]:
        return [self.closed.pop() for _ in range(count)]

    def _embed(self, tracks: Sequence[str]) -> dict[str, np.ndarray]:
        return _embed_stored(self._store, self.embedder, tracks)


class IndexSync:
    """Writes the backlog to Milvus, and rebuilds a collection that is lost or incomplete. Any step can be repeated."""

    def __init__(self, store: SiteStore, writer: Writer, model: str) -> None:
        self._store, self._writer, self._model = store, writer, model
        self.backlog = Backlog(store.history)
        self._rebuild: Indexing | None = None
        self.embedder: Callable[[], Embedder] | None = None
        """Loads the model for a rebuild. If it is None, the rebuild is left to the next matcher that has the model."""

    @property
    def rebuilding(self) -> bool:
        return self._rebuild is not None

    def inspect(self) -> None:
        """Creates the collection if it is lost or damaged, and begins a rebuild if it is incomplete."""
        history, vectors = self._store.history, self._store.vectors
        self._rebuild = None
        if not vectors.is_sound(self._model):
            self._mark_indexed(False)
            Expiry(history).add_model(self._model)
            vectors.create(self._model, int(history.fact("dimensions") or 0))
        if self.embedder and not history.fact("indexed"):
            log.info("Milvus lacks vectors; embedding the %d stored tracks", history.count_tracks())
            self._rebuild = Indexing(self._store, self.embedder, self._writer.epoch)

    def sweep(self) -> None:
        """Undoes what replaced writers have written late: deletes erased tracks, and renews overwritten vectors."""
        outdated = [track.id for track in Scrubber(self._store).sweep() if track.id not in self.backlog]
        if outdated and self.embedder:
            _upsert(self._store, self._model, _embed_stored(self._store, self.embedder(), outdated), self._writer.epoch)

    def rebuild_some(self) -> None:
        assert self._rebuild
        self._writer.check()
        if self._rebuild.step(REBUILD_STEP_SECONDS):
            self._mark_indexed(True)
            self._rebuild = None

    def _mark_indexed(self, indexed: bool) -> None:
        if not self.backlog.mark_indexed(indexed, self._writer.epoch):
            raise TakenOverError

    def write(self, rows: Rows, commit: int) -> None:
        """Applies rows that were the latest as of this commit, and takes them off the backlog."""
        added = [(row, np.frombuffer(row.vector, np.float32)) for row in rows.values() if row]
        Upserts(self._store).upsert(self._model, added, self._writer.epoch)
        if deleted := [track for track, row in rows.items() if not row]:
            Scrubber(self._store).delete_vectors(deleted)
        if not self.backlog.clear(list(rows), commit, self._writer.epoch):
            raise TakenOverError
