"""Reads a site's history from Redis. The keys are a public interface: see docs/redis.md."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import redis

from crosscam import messages
from crosscam.errors import NotFoundError, StoreError
from crosscam.messages import Correction, Progress, Segment, Source
from crosscam.store.records import STORE_FORMAT, CorrectionRecord, Reply, RunState, TrackRecord

PAGE = 1000


def check_format(found: int, place: str) -> None:
    if found != STORE_FORMAT:
        raise StoreError(f"{place} has store format {found}, and this Crosscam reads {STORE_FORMAT}; upgrade Crosscam")


class History:
    def __init__(self, client: redis.Redis, site: str) -> None:
        self.redis: Any = client
        self.prefix = f"crosscam:{site}:"
        check_format(int(self.fact("format") or STORE_FORMAT), f"Site {site} in Redis")

    def key(self, *parts: object) -> str:
        return self.prefix + ":".join(map(str, parts))

    def fact(self, name: str) -> str | None:
        value = self.redis.hget(self.key("site"), name)
        return None if value is None else value.decode()

    def progress(self, source: str) -> Progress | None:
        data = self.redis.hget(self.key("sources"), source)
        return msgspec.msgpack.decode(data, type=Progress) if data else None

    def sources(self) -> list[Source]:
        stored = (
            msgspec.msgpack.decode(data, type=Progress).source for _, data in self.redis.hscan_iter(self.key("sources"))
        )
        return sorted(set(stored), key=lambda source: (source.camera, source.start, source.location))

    def cameras(self) -> dict[str, float]:
        """Each camera that has been read, with the seconds of its longest track."""
        return {
            name.decode(): longest
            for name, longest in sorted(self.redis.zrange(self.key("cameras"), 0, -1, withscores=True))
        }

    def count_identities(self) -> int:
        return self.redis.zcard(self.key("identities"))

    def count_tracks(self) -> int:
        return self.redis.zcard(self.key("tracks"))

    def identities(self) -> Iterator[int]:
        return map(int, self._members(self.key("identities")))

    def resolve(self, identity: int) -> int | None:
        """The identity that this one is today, after any merges."""
        current: int | None = identity
        while current is not None and not self.redis.exists(self.key("identity", current, "tracks")):
            successor = self.redis.hget(self.key("successors"), current)
            current = int(successor) if successor else None
        return current

    def current(self, identity: int) -> int:
        if (current := self.resolve(identity)) is None:
            raise NotFoundError(f"there is no identity {identity}; `crosscam identities` lists them")
        return current

    def tracks(self, ids: Iterable[str]) -> Iterator[TrackRecord]:
        """Those that exist, in the order given."""
        ids = iter(ids)
        while page := list(itertools.islice(ids, PAGE)):
            pipeline = self.redis.pipeline(transaction=False)
            for track in page:
                pipeline.hgetall(self.key("track", track))
            for fields in filter(None, pipeline.execute()):
                text = {name.decode(): value.decode() for name, value in fields.items()}
                yield msgspec.convert(text, TrackRecord, strict=False)

    def tracks_of(self, identity: int, latest: int = 0) -> list[TrackRecord]:
        """In order of time. `latest` keeps only so many."""
        ids = self.redis.zrange(self.key("identity", identity, "tracks"), -latest, -1)
        return list(self.tracks(track.decode() for track in ids))

    def tracks_in(self, camera: str, since: float = -math.inf, until: float = math.inf) -> Iterator[TrackRecord]:
        """Those in view at some moment between the two times, in order of their start."""
        longest = self.redis.zscore(self.key("cameras"), camera) or 0
        ids = self._members(self.key("camera", camera, "tracks"), since - longest, until)
        return (track for track in self.tracks(ids) if track.end >= since)

    def all_tracks(self) -> Iterator[TrackRecord]:
        for camera in self.cameras():
            yield from self.tracks_in(camera)

    def newest_tracks(self) -> Iterator[TrackRecord]:
        """All, from the last that was stored to the first."""
        return self.tracks(self._members(self.key("tracks"), math.inf, -math.inf))

    def open_segments(self, track: str) -> list[Segment]:
        return [
            msgspec.msgpack.decode(data, type=Segment) for data in self.redis.lrange(self.key("open", track), 0, -1)
        ]

    def matcher_state(self, model: str, part: str) -> dict[str, bytes]:
        return {name.decode(): data for name, data in self.redis.hgetall(self.key("model", model, part)).items()}

    def runs(self) -> dict[str, RunState]:
        stored = self.redis.hgetall(self.key("runs"))
        return {run.decode(): msgspec.msgpack.decode(data, type=RunState) for run, data in stored.items()}

    def offset(self, topic: str) -> int:
        return int(self.redis.hget(self.key("offsets"), topic) or 0)

    def correction(self, number: int) -> CorrectionRecord | None:
        data = self.redis.hget(self.key("corrections"), number)
        return msgspec.json.decode(data, type=CorrectionRecord) if data else None

    def last_correction(self) -> CorrectionRecord | None:
        """The latest that has not been undone."""
        corrections = (self.correction(number) for number in range(self.count_corrections(), 0, -1))
        return next((each for each in corrections if each and not each.undone), None)

    def count_corrections(self) -> int:
        return self.redis.hlen(self.key("corrections"))

    def send(self, command: Correction) -> None:
        self.redis.rpush(self.key("commands"), messages.encode(command))

    def withdraw(self, command: Correction) -> None:
        self.redis.lrem(self.key("commands"), 1, messages.encode(command))

    def next_command(self) -> Correction | None:
        data = self.redis.lindex(self.key("commands"), 0)
        command = messages.decode(data) if data else None
        assert isinstance(command, Correction | None)
        return command

    def reply_to(self, command: Correction) -> Reply | None:
        data = self.redis.get(self.key("reply", command.id))
        return msgspec.json.decode(data, type=Reply) if data else None

    def _members(self, key: str, start: float = -math.inf, end: float = math.inf) -> Iterator[str]:
        """Pages by score, not by rank, so that writes in between shift nothing. It runs backwards from a high start."""
        skip, read = 0, self.redis.zrevrangebyscore if start > end else self.redis.zrangebyscore
        while page := read(key, start, end, start=skip, num=PAGE, withscores=True):
            yield from (member.decode() for member, _ in page)
            if len(page) < PAGE:
                return
            last = page[-1][1]
            skip = sum(score == last for _, score in page) + (skip if last == start else 0)
            start = last
