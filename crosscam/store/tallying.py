"""What one identity adds to the counts of visitors and moves, worked out one track at a time."""

import bisect
import functools
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from crosscam.store.records import TrackRecord, TrackSummary
from crosscam.times import as_datetime, is_dated

Tally = dict[tuple[str, int, str], int]
"""By unit, start of the period, and field. A field is a camera, two with a line break between, or empty for all."""

HOUR, DAY = 3600, 86_400
ZONE_STEP_SECONDS = 900
"""Every time zone's hours begin on a multiple of this."""
LONGEST_MOVE_SECONDS = HOUR
REACH_SECONDS = DAY + 2 * HOUR
"""A track changes no count but those that it shares with tracks this near."""


def periods_of(time: float, zone: ZoneInfo) -> tuple[int, int]:
    """The starts of the hour and of the day that hold this time."""
    return _periods(int(time // ZONE_STEP_SECONDS), zone)


@functools.lru_cache(4096)
def _periods(step: int, zone: ZoneInfo) -> tuple[int, int]:
    time = step * ZONE_STEP_SECONDS
    if not is_dated(time):
        return time - time % HOUR, time - time % DAY
    local = as_datetime(time, zone)
    midnight = local.replace(hour=0, minute=0, second=0, fold=0)
    return time - 60 * local.minute, int(midnight.timestamp())


def end_of_day(day: int, zone: ZoneInfo) -> float:
    return (as_datetime(day, zone) + timedelta(days=1)).timestamp() if is_dated(day) else day + DAY


class _Stop(NamedTuple):
    start: float
    id: str
    camera: str
    timeline: str
    hour: int
    day: int


class Journey:
    """An identity's tracks that start between two times, in order. A track's effect is found from its neighbours."""

    __slots__ = ("_stops", "_zone", "since", "until")

    def __init__(self, visits: Iterable[TrackSummary], since: float, until: float, zone: ZoneInfo) -> None:
        self.since, self.until, self._zone = since, until, zone
        self._stops = sorted(map(self._stop, visits))

    def _stop(self, track: TrackSummary | TrackRecord) -> _Stop:
        return _Stop(track.start, track.id, track.camera, track.timeline, *periods_of(track.start, self._zone))

    def join(self, track: TrackSummary | TrackRecord, tally: Tally) -> None:
        stop = self._stop(track)
        place = bisect.bisect_left(self._stops, stop)
        self._count(stop, place, tally, 1)
        self._stops.insert(place, stop)

    def leave(self, track: TrackRecord, tally: Tally) -> None:
        place = bisect.bisect_left(self._stops, (track.start, track.id))
        if place < len(self._stops) and self._stops[place].id == track.id:
            self._count(self._stops.pop(place), place, tally, -1)

    def _count(self, stop: _Stop, place: int, tally: Tally, sign: int) -> None:
        """Adds, with this sign, the difference that the stop would make at this place among the others."""
        hour, day = stop.hour, stop.day
        firsts = {("hour", hour, ""), ("day", day, ""), ("hour", hour, stop.camera), ("day", day, stop.camera)}
        sides = range(place - 1, -1, -1), range(place, len(self._stops))
        for side in sides:
            for index in side:
                other = self._stops[index]
                if other.day != day:
                    break
                if index == side.start:
                    firsts -= {("hour", other.hour, ""), ("day", day, "")}
                if other.camera == stop.camera:
                    firsts -= {("hour", other.hour, stop.camera), ("day", day, stop.camera)}
                    break  # The stops beyond can share no period that this one does not.
        for key in firsts:
            tally[key] = tally.get(key, 0) + sign
        before, after = self._neighbour(stop, sides[0]), self._neighbour(stop, sides[1])
        for first, second, count in ((before, stop, sign), (stop, after, sign), (before, after, -sign)):
            if (
                first
                and second
                and first.camera != second.camera
                and second.start - first.start <= LONGEST_MOVE_SECONDS
            ):
                move = f"{first.camera}\n{second.camera}"
                for key in (("hour", second.hour, move), ("day", second.day, move)):
                    tally[key] = tally.get(key, 0) + count

    def _neighbour(self, stop: _Stop, side: range) -> _Stop | None:
        """The nearest stop of the same timeline on this side, if it is near enough for a move."""
        for index in side:
            other = self._stops[index]
            if abs(other.start - stop.start) > LONGEST_MOVE_SECONDS:
                break
            if other.timeline == stop.timeline:
                return other
        return None
