"""Visitors, and their moves between cameras, by hour and by day.

They always describe the stored tracks: each commit takes back what its identities counted for, and counts them anew.
"""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from crosscam.store.history import History, pages
from crosscam.store.records import Changes, Visit
from crosscam.times import as_datetime, is_dated

Unit = Literal["hour", "day"]
Tally = Counter[tuple[str, int, str]]
"""By unit, start of the period, and field. A field is a camera, two with a line break between, or empty for all."""

HOUR, DAY = 3600, 86_400
ZONE_STEP_SECONDS = 900
"""Every time zone's hours begin on a multiple of this."""
LONGEST_MOVE_SECONDS = HOUR
REACH_SECONDS = DAY + 2 * HOUR
"""A track changes no count but those that it shares with tracks this near."""

ADD = """
for _, row in ipairs(cjson.decode(ARGV[2])) do
    local periods = ARGV[1] .. row[1]
    local period = periods .. ':' .. row[2]
    if redis.call('HINCRBY', period, row[3], row[4]) <= 0 then redis.call('HDEL', period, row[3]) end
    if redis.call('EXISTS', period) == 1 then redis.call('ZADD', periods, row[2], row[2])
    else redis.call('ZREM', periods, row[2]) end
end
"""


class Counted(NamedTuple):
    visitors: dict[str, int]
    """By camera, and under the empty name for the site."""
    moves: dict[tuple[str, str], int]


@functools.lru_cache(4096)
def _periods(step: int, zone: ZoneInfo) -> tuple[tuple[str, int], tuple[str, int]]:
    time = step * ZONE_STEP_SECONDS
    if not is_dated(time):
        return ("hour", time - time % HOUR), ("day", time - time % DAY)
    local = as_datetime(time, zone)
    midnight = local.replace(hour=0, minute=0, second=0, fold=0)
    return ("hour", time - 60 * local.minute), ("day", int(midnight.timestamp()))


def _tally(visits: Iterable[Visit], zone: ZoneInfo) -> Tally:
    """What one identity counts for."""
    seen, moves = set(), []
    latest: dict[str, Visit] = {}
    for visit in sorted(visits, key=lambda each: (each.start, each.id)):
        before, latest[visit.timeline] = latest.get(visit.timeline), visit
        for unit, start in _periods(int(visit.start // ZONE_STEP_SECONDS), zone):
            seen |= {(unit, start, ""), (unit, start, visit.camera)}
            if before and before.camera != visit.camera and visit.start - before.start <= LONGEST_MOVE_SECONDS:
                moves.append((unit, start, f"{before.camera}\n{visit.camera}"))
    return Counter([*seen, *moves])


class Counts:
    def __init__(self, history: History) -> None:
        self._history, self._redis, self._key = history, history.redis, history.key

    def _zone(self) -> ZoneInfo:
        return ZoneInfo(self._history.fact("timezone") or "UTC")

    def write(self, transaction: Any, changes: Changes) -> None:
        leaving: dict[int, list[Visit]] = defaultdict(list)
        joining: dict[int, list[Visit]] = defaultdict(list)
        moves = [(changes.tracks[track], stored) for track, stored in changes.stored_identities.items()]
        for track, stored in moves:
            for side, identity in ((leaving, stored), (joining, track.identity)):
                if identity and stored != track.identity:
                    side[identity].append(Visit.of(track))
        for track in changes.erasure.tracks:
            if track.identity:
                leaving[track.identity].append(Visit.of(track))
        starts = {each: [visit.start for visit in leaving[each] + joining[each]] for each in {*leaving, *joining}}
        if not starts:
            return
        spans = [(each, min(times) - REACH_SECONDS, max(times) + REACH_SECONDS) for each, times in starts.items()]
        zone, change = self._zone(), Tally()
        for identity, before in zip(starts, self._history.visits_between(spans), strict=True):
            gone = {visit.id for visit in leaving[identity]}
            change.update(_tally([*(each for each in before if each.id not in gone), *joining[identity]], zone))
            change.subtract(_tally(before, zone))
        self._add(transaction, change)

    def recount(self, transaction: Any, zone: ZoneInfo) -> None:
        """For a site whose time zone has changed, and its days with it."""
        total = Tally()
        for identities in pages(self._history.identities()):
            for visits in self._history.visits(identities):
                total.update(_tally(visits, zone))
        for unit in ("hour", "day"):
            periods = (self._key("counts", unit, start) for start in self._starts(unit, -math.inf, math.inf))
            transaction.delete(self._key("counts", unit), *periods)
        self._add(transaction, total)
        transaction.hset(self._key("site"), "timezone", str(zone))

    def _add(self, transaction: Any, change: Tally) -> None:
        if rows := [(unit, str(start), field, str(count)) for (unit, start, field), count in change.items() if count]:
            transaction.eval(ADD, 0, self._key("counts", ""), msgspec.json.encode(rows))

    def _starts(self, unit: str, since: float, until: float, most: int = -1) -> list[int]:
        return list(map(int, self._redis.zrevrangebyscore(self._key("counts", unit), until, since, 0, most)))

    def _start_of(self, unit: Unit, time: float) -> float:
        return dict(_periods(int(time // ZONE_STEP_SECONDS), self._zone()))[unit] if math.isfinite(time) else time

    def periods(self, unit: Unit, since: float, until: float, most: int) -> dict[int, Counted]:
        """Those that overlap the two times and saw somebody, by their start, newest first."""
        starts = self._starts(unit, self._start_of(unit, since), until, most)
        return dict(zip(starts, self._read([(unit, start) for start in starts]), strict=True))

    def moves(self, since: float, until: float) -> Counter[tuple[str, str]]:
        """In the hours that overlap the two times. Whole days are read as one."""
        first, zone = self._start_of("hour", since), self._zone()

        def end_of(day: int) -> float:
            return (as_datetime(day, zone) + timedelta(days=1)).timestamp() if is_dated(day) else day + DAY

        days = {day for day in self._starts("day", first, until) if end_of(day) <= until}
        hours = self._starts("hour", first, until)
        hours = [hour for hour in hours if _periods(hour // ZONE_STEP_SECONDS, zone)[1][1] not in days]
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
