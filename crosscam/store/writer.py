"""The one writer of a site's history."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import redis

from crosscam import messages
from crosscam.errors import StoreError
from crosscam.store.audit import AuditLog
from crosscam.store.backlog import Backlog
from crosscam.store.counts import Counts
from crosscam.store.events import EventStream
from crosscam.store.history import History, as_fields
from crosscam.store.holds import Holds
from crosscam.store.records import STORE_FORMAT, Changes, Erasure, TrackRecord

REPLY_SECONDS = 600
LEASE_SECONDS = 15


class BusyError(StoreError):
    """Another matcher writes this site's history."""


class ServedError(BusyError):
    """That matcher is a service, so it takes recordings through Kafka."""


class TakenOverError(BusyError):
    """This writer has been fenced off."""

    def __init__(self) -> None:
        super().__init__("another matcher has taken over this site")


class Writer:
    """Its claim is a subscription, which Redis drops the moment that its process dies, and a lease, which runs out
    when the process freezes or is cut off. Another writer may begin as soon as either is gone.

    A writer that lost its claim without noticing is fenced off by the epoch, which every commit checks.
    """

    def __init__(self, history: History, *, service: bool = False) -> None:
        self._history = history
        self._key = history.key
        self._claim = history.redis.pubsub()
        self._role = "service" if service else "run"
        self.before_closing: list[Callable[[bool], None]] = []
        """Stops background work while the claim still holds. The argument says whether to finish that work first."""
        try:
            self._take_over()
        except BaseException:
            self._claim.close()
            raise
        self._closed = threading.Event()
        self._renewing = threading.Thread(target=self._renew, name="writer lease", daemon=True)
        self._renewing.start()

    def _channel(self, epoch: int) -> str:
        return self._history.channel("writer", epoch)

    def _take_over(self) -> None:
        client = self._history.redis
        with client.pipeline() as transaction:
            transaction.watch(self._key("epoch"))
            epoch = int(transaction.get(self._key("epoch")) or 0)
            holder = client.get(self._key("writer", epoch))
            if holder and client.pubsub_numsub(self._channel(epoch))[0][1]:
                if holder == b"service":
                    raise ServedError("`crosscam matcher` is writing to this store; `crosscam ingest` sends it more")
                raise BusyError("another run is writing to this store; wait for it to end, or use another --store")
            self.epoch = epoch + 1
            self._claim.subscribe(self._channel(self.epoch))
            self._claim.get_message(timeout=10)
            transaction.multi()
            transaction.set(self._key("epoch"), self.epoch)
            transaction.delete(self._key("writer", epoch))
            transaction.set(self._key("writer", self.epoch), self._role, ex=LEASE_SECONDS)
            transaction.hsetnx(self._key("site"), "format", STORE_FORMAT)
            transaction.incr(self._key("commits"))
            try:
                self.commits = transaction.execute()[-1]
            except redis.WatchError:
                raise BusyError("another matcher has just taken this site") from None

    def _renew(self) -> None:
        while not self._closed.wait(LEASE_SECONDS / 10):
            with contextlib.suppress(redis.RedisError):
                self._claim.get_message()  # Subscribes again after Redis has restarted.
                self._history.redis.set(self._key("writer", self.epoch), self._role, ex=LEASE_SECONDS)

    def close(self, *, finish: bool = False) -> None:
        try:
            while self.before_closing:
                self.before_closing.pop()(finish)
        finally:
            self._release()

    def _release(self) -> None:
        self._closed.set()
        self._renewing.join()
        with contextlib.suppress(redis.RedisError):
            self._history.redis.delete(self._key("writer", self.epoch))
        self._claim.close()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close(finish=kind is None)

    def check(self) -> None:
        """Raises if another writer has taken over. Any thread may call it."""
        if int(self._history.redis.get(self._key("epoch")) or 0) > self.epoch:
            raise TakenOverError

    def set_facts(self, facts: Mapping[str, object]) -> None:
        with self._fenced() as transaction:
            transaction.hset(self._key("site"), mapping=facts)
            self._execute(transaction)

    def count_days_in(self, zone: ZoneInfo) -> None:
        if self._history.fact("timezone") != str(zone):
            with self._fenced() as transaction:
                Counts(self._history).recount(transaction, zone)
                self._execute(transaction)

    def commit(self, model: str, changes: Changes) -> None:
        with self._fenced() as transaction:
            if changes.new_model:
                self._change_model(transaction, changes)
            self._write_tracks(transaction, changes)
            self._write_identities(transaction, changes)
            self._write_matcher_state(transaction, model, changes)
            self._write_positions(transaction, changes)
            self._erase(transaction, changes.erasure)
            Backlog(self._history).write(transaction, changes, self.commits + 1)
            self._write_decisions(transaction, changes)
            Counts(self._history).write(transaction, changes)
            erasure = changes.erasure
            EventStream(self._history).write(transaction, changes.events, erasure.events, erasure.events_before)
            self._execute(transaction)

    def _fenced(self) -> Any:
        transaction = self._history.redis.pipeline()
        transaction.watch(self._key("epoch"))
        epoch, commits = (int(each or 0) for each in transaction.mget(self._key("epoch"), self._key("commits")))
        if (epoch, commits) != (self.epoch, self.commits):
            transaction.reset()
            if epoch > self.epoch:
                raise TakenOverError
            raise StoreError("Redis has lost the latest commits")
        transaction.multi()
        return transaction

    def _execute(self, transaction: Any) -> None:
        transaction.incr(self._key("commits"))
        try:
            self.commits = transaction.execute()[-1]
        except redis.WatchError as error:
            raise StoreError("a commit was refused: Redis went away, or another matcher has taken over") from error

    def _change_model(self, transaction: Any, changes: Changes) -> None:
        """Everything in Redis that holds the old model's embeddings goes."""
        old = self._history.fact("model")
        transaction.delete(self._key("model", old, "memory"), self._key("model", old, "learned"))
        for track in changes.open_segments:
            transaction.delete(self._key("open", track))
        transaction.hset(self._key("site"), mapping=changes.new_model)

    def _write_tracks(self, transaction: Any, changes: Changes) -> None:
        by_camera: dict[str, list[TrackRecord]] = {each.source.camera: [] for each in changes.progress.values()}
        if changes.tracks:
            transaction.delete(*(self._key("track", track) for track in changes.tracks))
            transaction.zadd(self._key("tracks"), dict.fromkeys(changes.tracks, time.time()), nx=True)
            transaction.zrem(self._key("doubtful"), *changes.tracks)
        if doubtful := {track.id: track.start for track in changes.tracks.values() if track.doubtful}:
            transaction.zadd(self._key("doubtful"), doubtful)
        for track in changes.tracks.values():
            transaction.hset(self._key("track", track.id), mapping=as_fields(track))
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
        used: dict[int, dict[str, float]] = defaultdict(dict)
        for track_id, stored in changes.stored_identities.items():
            track = changes.tracks[track_id]
            if stored is not None:
                transaction.zrem(self._key("identity", stored, "tracks"), track_id)
            if track.identity is not None:
                used[track.identity][track_id] = track.start
        for identity, starts in used.items():
            transaction.zadd(self._key("identity", identity, "tracks"), starts)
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
            (self._key("camera_states"), {name: msgspec.json.encode(each) for name, each in changes.cameras.items()}),
            (memory, notes),
            (self._key("model", model, "learned"), changes.learned),
        ):
            if fields:
                transaction.hset(key, mapping=fields)
        if dropped := changes.memory.keys() - notes.keys():
            transaction.hdel(memory, *dropped)
        if changes.counters:
            transaction.hset(self._key("site"), mapping=changes.counters)

    def _write_positions(self, transaction: Any, changes: Changes) -> None:
        for run, state in changes.runs.items():
            if state:
                transaction.hset(self._key("runs"), run, msgspec.msgpack.encode(state))
            else:
                transaction.hdel(self._key("runs"), run)
        if changes.offsets:
            transaction.hset(self._key("offsets"), mapping=changes.offsets)
        if live := [source for source, each in changes.progress.items() if each.source.kind == "live"]:
            transaction.zadd(self._key("expiring", "sources"), dict.fromkeys(live, time.time()))

    def _write_decisions(self, transaction: Any, changes: Changes) -> None:
        for correction in changes.corrections:
            transaction.hset(self._key("corrections"), correction.number, msgspec.json.encode(correction))
            if correction.before:
                transaction.zadd(self._key("corrections", "standing"), {correction.number: correction.number})
            else:
                transaction.zrem(self._key("corrections", "standing"), correction.number)
        for entry in (*changes.audit, *Holds(self._history).write(transaction, changes)):
            AuditLog(self._history).add(entry, transaction)
        for command, reply in changes.replies.items():
            transaction.lrem(self._key("commands"), 1, messages.encode(command))
            transaction.set(self._key("reply", command.id), msgspec.json.encode(reply), ex=REPLY_SECONDS)

    def _erase(self, transaction: Any, erasure: Erasure) -> None:
        if tracks := [track.id for track in erasure.tracks]:
            for index in (self._key("tracks"), self._key("doubtful"), self._key("expiring", "held")):
                transaction.zrem(index, *tracks)
            if erasure.command:
                transaction.sadd(self._key("erasing", "tracks"), *tracks)
                transaction.sadd(self._key("erasing", "log"), erasure.command)
        if erasure.still_tracked:
            transaction.sadd(self._key("forgotten"), *erasure.still_tracked)
        for track in erasure.tracks:
            transaction.delete(self._key("track", track.id), self._key("open", track.id))
            transaction.zrem(self._key("camera", track.camera, "tracks"), track.id)
            if track.identity:
                transaction.zrem(self._key("identity", track.identity, "tracks"), track.id)
        if erasure.identities:
            transaction.zrem(self._key("identities"), *erasure.identities)
            transaction.hdel(self._key("successors"), *erasure.identities)
        if erasure.sources:
            transaction.hdel(self._key("sources"), *erasure.sources)
            transaction.zrem(self._key("expiring", "sources"), *erasure.sources)
