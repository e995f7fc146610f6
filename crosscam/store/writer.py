"""The one writer of a site's history."""

import time
from collections.abc import Mapping
from typing import Any

import msgspec
import redis

from crosscam import messages
from crosscam.errors import StoreError
from crosscam.store.history import History
from crosscam.store.records import STORE_FORMAT, Changes, Event, TrackRecord

KEPT_EVENTS = 100_000
REPLY_SECONDS = 600


class BusyError(StoreError):
    """Another matcher writes this site's history."""


def _fields(record: TrackRecord | Event) -> dict[str, Any]:
    return {name: int(value) if value is True else value for name, value in msgspec.to_builtins(record).items()}


class Writer:
    """Holds a subscription as its claim, which Redis drops the moment that its process dies.

    A writer that lost its claim without noticing is fenced off by the epoch, which every commit checks.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._key = history.key
        database = history.redis.get_connection_kwargs().get("db", 0)
        channel = self._key("writer", database)  # Channels, unlike keys, are shared by a server's databases.
        self._claim = history.redis.pubsub()
        self._claim.subscribe(channel)
        self._claim.get_message(timeout=10)
        if history.redis.pubsub_numsub(channel)[0][1] > 1:
            self.close()
            raise BusyError("another run is writing to this store; wait for it to end, or use another --store")
        self._epoch = history.redis.incr(self._key("epoch"))
        history.redis.hsetnx(self._key("site"), "format", STORE_FORMAT)

    def close(self) -> None:
        self._claim.close()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def set_facts(self, facts: Mapping[str, object], forget_notes_of: str | None = None) -> None:
        with self._fenced() as transaction:
            transaction.hset(self._key("site"), mapping=facts)
            if forget_notes_of:
                transaction.delete(self._key("model", forget_notes_of, "memory"))
            self._execute(transaction)

    def commit(self, model: str, changes: Changes) -> None:
        with self._fenced() as transaction:
            self._write_tracks(transaction, changes)
            self._write_identities(transaction, changes)
            self._write_matcher_state(transaction, model, changes)
            for event in changes.events:
                transaction.xadd(self._key("events"), _fields(event), maxlen=KEPT_EVENTS)
            for correction in changes.corrections:
                transaction.hset(self._key("corrections"), correction.number, msgspec.json.encode(correction))
            for command, reply in changes.replies.items():
                transaction.lrem(self._key("commands"), 1, messages.encode(command))
                transaction.set(self._key("reply", command.id), msgspec.json.encode(reply), ex=REPLY_SECONDS)
            self._execute(transaction)

    def _fenced(self) -> Any:
        transaction = self._history.redis.pipeline()
        transaction.watch(self._key("epoch"))
        if int(transaction.get(self._key("epoch")) or 0) != self._epoch:
            transaction.reset()
            raise BusyError("another matcher has taken over this site")
        transaction.multi()
        return transaction

    @staticmethod
    def _execute(transaction: Any) -> None:
        try:
            transaction.execute()
        except redis.WatchError as error:
            raise StoreError("a commit was refused: Redis went away, or another matcher has taken over") from error

    def _write_tracks(self, transaction: Any, changes: Changes) -> None:
        by_camera: dict[str, list[TrackRecord]] = {each.source.camera: [] for each in changes.progress.values()}
        if changes.tracks:
            transaction.delete(*(self._key("track", track) for track in changes.tracks))
            transaction.zadd(self._key("tracks"), dict.fromkeys(changes.tracks, time.time()), nx=True)
        for track in changes.tracks.values():
            transaction.hset(self._key("track", track.id), mapping=_fields(track))
            by_camera.setdefault(track.camera, []).append(track)
        for camera, tracks in by_camera.items():
            longest = max((track.end - track.start + 1e-3 for track in tracks), default=0)
            transaction.zadd(self._key("cameras"), {camera: longest}, gt=True)
            if tracks:
                transaction.zadd(self._key("camera", camera, "tracks"), {track.id: track.start for track in tracks})
        for track_id, segments in changes.open_segments.items():
            transaction.rpush(self._key("open", track_id), *map(msgspec.msgpack.encode, segments))
        if changes.closed_segments:
            transaction.delete(*(self._key("open", track) for track in changes.closed_segments))

    def _write_identities(self, transaction: Any, changes: Changes) -> None:
        used = set()
        for track_id, stored in changes.stored_identities.items():
            track = changes.tracks[track_id]
            if stored is not None:
                transaction.zrem(self._key("identity", stored, "tracks"), track_id)
            if track.identity is not None:
                transaction.zadd(self._key("identity", track.identity, "tracks"), {track_id: track.start})
                used.add(track.identity)
        if used:
            transaction.zadd(self._key("identities"), {identity: identity for identity in used})
            transaction.hdel(self._key("successors"), *used)
        if changes.successors:
            transaction.zrem(self._key("identities"), *changes.successors)
            successors = {identity: successor or "" for identity, successor in changes.successors.items()}
            transaction.hset(self._key("successors"), mapping=successors)

    def _write_matcher_state(self, transaction: Any, model: str, changes: Changes) -> None:
        progress = {source: msgspec.msgpack.encode(each) for source, each in changes.progress.items()}
        notes = {track: data for track, data in changes.memory.items() if data is not None}
        memory = self._key("model", model, "memory")
        for key, fields in (
            (self._key("sources"), progress),
            (memory, notes),
            (self._key("model", model, "learned"), changes.learned),
        ):
            if fields:
                transaction.hset(key, mapping=fields)
        if dropped := changes.memory.keys() - notes.keys():
            transaction.hdel(memory, *dropped)
        if changes.counters:
            transaction.hset(self._key("site"), mapping=changes.counters)
