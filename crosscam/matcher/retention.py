"""Erases what live cameras saw once the site's retention has passed. Results from files stay."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable

import redis

from crosscam import metrics
from crosscam.matcher.linker import Linker
from crosscam.store.expiry import Expiry
from crosscam.store.records import Event, TrackRecord
from crosscam.store.site_store import SiteStore

PAGE = 500
COMPACTIONS_PER_RETENTION = 24
FEWEST_COMPACTION_SECONDS = 30.0


class Retention:
    def __init__(self, store: SiteStore, linker: Linker) -> None:
        self._store, self._history, self._linker = store, store.history, linker
        self._expiry = Expiry(store.history)
        self._cursor = 0
        self._compacted = -float("inf")
        self._uncompacted = False

    def enforce(self, commit: Callable[[], None]) -> bool:
        """One page of tracks: from the history first, then from the files and Milvus. True if more are due."""
        cutoff = self._expiry.cutoff()
        if cutoff is None:
            return False
        commit()
        due = self._expiry.due("tracks", cutoff, PAGE)
        records = list(self._history.tracks(due))
        in_view = {record.id for record in records if record.open}
        expired = [track for track in due if track not in in_view]
        more = len(due) == PAGE and bool(expired)
        self._erase([record for record in records if not record.open])
        erasure = self._linker.changes.erasure
        erasure.identities += self._dead_ends()
        erasure.sources = [] if more else self._expiry.due("sources", cutoff, PAGE)
        erasure.events_before = cutoff
        commit()
        if expired:
            self._store.files.delete(expired)
            for model in self._models():
                self._store.vectors.delete(model, expired)
            self._expiry.remove_tracks(expired)
            metrics.EXPIRED.add(len(expired))
            self._uncompacted = True
        if not more:
            self._compact(max(FEWEST_COMPACTION_SECONDS, (time.time() - cutoff) / COMPACTIONS_PER_RETENTION))
        return more

    def _erase(self, records: list[TrackRecord]) -> None:
        linker, history = self._linker, self._history
        linker.changes.erasure.tracks = records
        for record in records:
            if track := linker.memory.get(record.id):
                linker.drop(track)
        for identity, leaving in Counter(record.identity for record in records if record.identity).items():
            if history.redis.zcard(history.key("identity", identity, "tracks")) <= leaving:
                linker.counters.people -= 1
                linker.changes.erasure.identities.append(identity)
                linker.changes.events.append(Event("expired", time.time(), identity))
        gone = {record.id for record in records}
        for number in range(1, history.count_corrections() + 1) if gone else ():
            correction = history.correction(number)
            if correction and any(track.id in gone for track in correction.before):
                correction.before = [track for track in correction.before if track.id not in gone]
                correction.undone |= not correction.before
                linker.changes.corrections.append(correction)

    def _dead_ends(self) -> list[int]:
        """Merged identities whose successors have expired. Each call checks the next page of them."""
        history = self._history
        self._cursor, successors = history.redis.hscan(history.key("successors"), self._cursor, count=PAGE)
        lookups = history.redis.pipeline(transaction=False)
        for successor in successors.values():
            lookups.zscore(history.key("identities"), successor)
            lookups.hexists(history.key("successors"), successor)
        found = lookups.execute()
        alive = zip(successors, found[::2], found[1::2], strict=True)
        return [int(identity) for identity, current, merged in alive if not (current or merged)]

    def _models(self) -> list[str]:
        return [model for model in self._expiry.models() if self._store.vectors.exists(model)]

    def _compact(self, interval: float) -> None:
        """Deleted data stays in Redis's log and Milvus's segments until they are rewritten."""
        if not self._uncompacted or time.monotonic() - self._compacted < interval:
            return
        self._compacted, self._uncompacted = time.monotonic(), False
        for model in self._models():
            self._store.vectors.compact(model)
        with contextlib.suppress(redis.ResponseError):  # One is under way, or a managed server forbids it.
            if self._history.redis.info("persistence").get("aof_enabled"):
                self._history.redis.bgrewriteaof()
