"""The steps that keep a model's collection in line with the history. The long-term gallery's thread takes them."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from crosscam.store.backlog import Backlog, Rows
from crosscam.store.expiry import Expiry
from crosscam.store.scrubbing import Scrubber
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import TakenOverError, Writer

if TYPE_CHECKING:
    from crosscam.matcher.reindex import Indexing
    from crosscam.runtime.embedder import Embedder

log = logging.getLogger(__name__)

REBUILD_STEP_SECONDS = 0.1


class Upkeep:
    """Writes the backlog to Milvus, and rebuilds a collection that is lost or incomplete. Any step can be repeated."""

    def __init__(self, store: SiteStore, writer: Writer, model: str) -> None:
        self._store, self._writer, self._model = store, writer, model
        self._backlog = Backlog(store.history)
        self._rebuild: Indexing | None = None
        self.embedder: Callable[[], Embedder] | None = None
        """Without one, a rebuild is left to the next matcher that has the model."""

    @property
    def rebuilding(self) -> bool:
        return self._rebuild is not None

    def inspect(self) -> None:
        """Creates the collection if it is lost, and begins a rebuild if it is incomplete."""
        history, vectors = self._store.history, self._store.vectors
        self._rebuild = None
        if not vectors.exists(self._model):
            self._mark_indexed(False)
            Expiry(history).add_model(self._model)
            vectors.create(self._model, int(history.fact("dimensions") or 0))
        if self.embedder and not history.fact("indexed"):
            from crosscam.matcher.reindex import Indexing  # A correction from the shell needs no model's libraries.

            log.info("Milvus lacks vectors; embedding the %d stored tracks", history.count_tracks())
            self._rebuild = Indexing(self._store, self.embedder)

    def rebuild_some(self) -> None:
        assert self._rebuild
        self._writer.check()
        if self._rebuild.step(REBUILD_STEP_SECONDS):
            self._mark_indexed(True)
            self._rebuild = None

    def _mark_indexed(self, indexed: bool) -> None:
        if not self._backlog.mark_indexed(indexed, self._writer.epoch):
            raise TakenOverError

    def write(self, rows: Rows, commit: int) -> None:
        """Applies rows that were the latest as of this commit, and takes them off the backlog."""
        self._writer.check()
        store = self._store
        if added := [(row, np.frombuffer(row.vector, np.float32)) for row in rows.values() if row]:
            store.vectors.upsert(self._model, added)
        if deleted := [track for track, row in rows.items() if not row]:
            Scrubber(store).delete_vectors(deleted)
        if not self._backlog.clear(list(rows), commit, self._writer.epoch):
            # The new matcher may have erased some of these tracks while the upsert was on its way.
            if erased := rows.keys() - {track.id for track in store.history.tracks(rows)}:
                store.vectors.delete(self._model, list(erased))
            raise TakenOverError

    def catch_up(self, commit: int) -> None:
        """Applies what Redis's backlog holds of the commits up to this one."""
        for rows in self._backlog.read(commit):
            self.write(rows, commit)
