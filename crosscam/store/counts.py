"""Visitors, and their moves between cameras, by hour and by day.

They always describe the stored tracks: a commit adds the difference that each track makes by joining or leaving.
"""

import itertools
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from crosscam.store.history import History, pages
from crosscam.store.records import Changes, TrackRecord
from crosscam.store.tallying import DAY, REACH_SECONDS, Journey, Tally, end_of_day, periods_of
from crosscam.store.transaction import Transaction

Unit = Literal["hour", "day"]
Moves = list[tuple[TrackRecord, bool]]
"""The tracks that join an identity (True) or leave it (False)."""

MOST_CACHED_JOURNEYS = 20_000
"""An identity that has been evicted is read from Redis again."""

ADD = """
for _, period in ipairs(cjson.decode(ARGV[2])) do
    local periods, start = ARGV[1] .. period[1], period[2]
    local key = periods .. ':' .. start
    for field, count in pairs(period[3]) do
        if redis.call('HINCRBY', key, field, count) <= 0 then redis.call('HDEL', key, field) end
    end
    if redis.call('EXISTS', key) == 1 then redis.call('ZADD', periods, start, start)
    else redis.call('ZREM', periods, start) end
end
"""


class Counted(NamedTuple):
    visitors: dict[str, int]
    """By camera, and under the empty name for the site."""
    moves: dict[tuple[str, str], int]


class Counts:
    """The writer keeps one, which caches the identities that it has counted lately. Nobody else changes those."""

    def __init__(self, history: History) -> None:
        self._history, self._redis, self._key = history, history.redis, history.key
        self._journeys = OrderedDict[int, Journey]()

    def _zone(self) -> ZoneInfo:
        return ZoneInfo(self._history.fact("timezone") or "UTC")

    def write(self, transaction: Transaction, changes: Changes) -> None:
        """If the transaction is not applied, the cache is wrong, and this object must be thrown away."""
        moves: dict[int, Moves] = defaultdict(list)
        for name, stored in changes.stored_identities.items():
            track = changes.tracks[name]
            if stored != track.identity:
                if stored:
                    moves[stored].append((track, False))
                if track.identity:
                    moves[track.identity].append((track, True))
        for track in changes.erasure.tracks:
            if track.identity:
                moves[track.identity].append((track, False))
        change: Tally = {}
        for identity, journey in self._journeys_around(moves):
            for track, joins in moves[identity]:
                (journey.join if joins else journey.leave)(track, change)
        while len(self._journeys) > MOST_CACHED_JOURNEYS:
            self._journeys.popitem(last=False)
        self._add(transaction, change)

    def _journeys_around(self, moves: Mapping[int, Moves]) -> Iterator[tuple[int, Journey]]:
        """Each identity's stored tracks, as far as these moves can reach."""
        spans = []
        for identity, own in moves.items():
            starts = [track.start for track, _ in own]
            since, until = min(starts) - REACH_SECONDS, max(starts) + REACH_SECONDS
            journey = self._journeys.pop(identity, None)
            if journey and journey.since <= since and until <= journey.until:
                self._journeys[identity] = journey
                yield identity, journey
            else:
                spans.append((identity, since - DAY, until + DAY))  # Wider, to serve the next moves too.
        if spans:
            zone = self._zone()
            for (identity, since, until), visits in zip(spans, self._history.visits_between(spans), strict=True):
                self._journeys[identity] = Journey(visits, since, until, zone)
                yield identity, self._journeys[identity]

    def recount(self, transaction: Transaction, zone: ZoneInfo) -> None:
        """For a site whose time zone has changed, and its days with it."""
        self._journeys.clear()
        total: Tally = {}
        for identities in pages(self._history.identities()):
            for visits in self._history.visits(identities):
                journey = Journey((), -math.inf, math.inf, zone)
                for visit in visits:
                    journey.join(visit, total)
        for unit in ("hour", "day"):
            periods = (self._key("counts", unit, start) for start in self._starts(unit, -math.inf, math.inf))
            transaction.add_all(("DEL",), [self._key("counts", unit), *periods])
        self._add(transaction, total)
        transaction.add("HSET", self._key("site"), "timezone", str(zone))

    def _add(self, transaction: Transaction, change: Tally) -> None:
        periods: dict[tuple[str, int], dict[str, int]] = defaultdict(dict)
        for (unit, start, field), count in change.items():
            if count:
                periods[unit, start][field] = count
        if periods:
            rows = [(unit, str(start), fields) for (unit, start), fields in periods.items()]
            transaction.add_script(ADD, self._key("counts", ""), msgspec.json.encode(rows))

    def _starts(self, unit: str, since: float, until: float, most: int = -1) -> list[int]:
        return list(map(int, self._redis.zrevrangebyscore(self._key("counts", unit), until, since, 0, most)))

    def _start_of(self, unit: Unit, time: float) -> float:
        return periods_of(time, self._zone())[unit == "day"] if math.isfinite(time) else time

    def periods(self, unit: Unit, since: float, until: float, most: int) -> dict[int, Counted]:
        """Those that overlap the two times and saw somebody, by their start, newest first."""
        starts = self._starts(unit, self._start_of(unit, since), until, most)
        return dict(zip(starts, self._read([(unit, start) for start in starts]), strict=True))

    def moves(self, since: float, until: float) -> Counter[tuple[str, str]]:
        """In the hours that overlap the two times. Whole days are read as one."""
        first, zone = self._start_of("hour", since), self._zone()
        days = {day for day in self._starts("day", first, until) if end_of_day(day, zone) <= until}
        hours = self._starts("hour", first, until)
        hours = [hour for hour in hours if periods_of(hour, zone)[1] not in days]
        total: Counter[tuple[str, str]] = Counter()
        for counted in self._read([*zip(itertools.repeat("day"), days), *zip(itertools.repeat("hour"), hours)]):
            total.update(counted.moves)
        return total

    def _read(self, periods: Sequence[tuple[str, int]]) -> list[Counted]:
        pipeline = self._redis.pipeline(transaction=False)
        for unit, start in periods:
            pipeline.hgetall(self._key("counts", unit, start))
        found = []
        for fields in pipeline.execute():
            found.append(Counted({}, {}))
            for field, count in sorted(fields.items()):
                origin, is_move, destination = field.decode().partition("\n")
                if is_move:
                    found[-1].moves[origin, destination] = int(count)
                else:
                    found[-1].visitors[origin] = int(count)
        return found
