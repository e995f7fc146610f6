"""Upserts into Milvus, noted in Redis while they are under way, because Milvus cannot refuse a stale writer."""

import time
from collections.abc import Sequence

import numpy as np

from crosscam.store.backlog import Row
from crosscam.store.fence import run_fenced
from crosscam.store.files import LATE_WRITE_SECONDS
from crosscam.store.records import TrackRecord
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import TakenOverError


class Upserts:
    """A note that stays behind marks rows that may land late, after an erasure or over a newer vector.

    It holds the tracks' serials and not their ids, so it may outlast their erasure.
    """

    def __init__(self, store: SiteStore) -> None:
        self._store, self._history, self._key = store, store.history, store.history.key("upserting")

    def upsert(self, model: str, rows: Sequence[tuple[TrackRecord | Row, np.ndarray]], epoch: int) -> None:
        """Raises TakenOverError if the writer of this epoch is replaced, after deleting what it wrote too late."""
        if not rows:
            return
        note = f"{epoch}:{model}:" + " ".join(str(track.serial) for track, _ in rows)
        run_fenced(self._history, epoch, ("ZADD", self._key, time.time(), note))
        self._store.vectors.upsert(model, rows)
        try:
            run_fenced(self._history, epoch, ("ZREM", self._key, note))
        except TakenOverError:
            self._history.redis.zadd(self._key, {note: time.time()})  # The successor looks for outdated rows.
            self.delete_unnamed(model, [track.id for track, _ in rows])
            raise

    def sweep(self, model: str) -> list[TrackRecord]:
        """Deletes the noted rows whose tracks are gone. Returns the closed tracks whose row is from an earlier time."""
        notes = self._history.redis.zrange(self._key, 0, -1)
        serials = sorted({int(serial) for note in notes for serial in note.rpartition(b":")[2].split()})
        ends = self._store.vectors.ends_of(model, serials)
        self.delete_unnamed(model, list(ends))
        return [track for track in self._history.tracks(ends) if not track.open and track.end != ends[track.id]]

    def delete_unnamed(self, model: str, tracks: Sequence[str]) -> int:
        """Deletes from the disk the rows of those of the tracks that the history lacks. Returns how many."""
        if gone := sorted(set(tracks) - {track.id for track in self._history.tracks(tracks)}):
            self._store.vectors.delete(model, gone)
            self._store.vectors.compact(model)
        return len(gone)

    def any_noted(self) -> bool:
        return bool(self._history.redis.exists(self._key))

    def drop_old_notes(self) -> None:
        self._history.redis.zremrangebyscore(self._key, 0, time.time() - LATE_WRITE_SECONDS)
