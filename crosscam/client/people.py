"""Who was seen, and where they went."""

import itertools
import math
from collections.abc import Iterator, Sequence

from crosscam.client.base import PAGE_SIZE, Base, Time, as_cursor, as_place, check_limit, guarded
from crosscam.results import Doubt, Identity, Page, Sighting
from crosscam.store.history import EARLIEST, LATEST, Place, pages
from crosscam.store.records import TrackRecord, TrackSummary

MOST_SCANNED = 3000
"""Tracks that one page of people looks at, so that a few people with very many tracks cannot make it slow."""


def _page_of(places: Iterator[Place], limit: int) -> tuple[list[str], str | None]:
    taken = list(itertools.islice(places, limit + 1))
    return [track for _, track in taken[:limit]], as_cursor(taken[limit - 1]) if len(taken) > limit else None


class People(Base):
    @guarded
    def identities(self, *, cameras: Sequence[str] = (), since: Time = None, until: Time = None) -> list[Identity]:
        """Everyone, or those whom any of the cameras saw between the two times."""
        if cameras or since is not None or until is not None:
            numbers = sorted({track.identity for track in self._tracks(cameras, since, until) if track.identity})
        else:
            numbers = list(self._history.identities())
        return [Identity.of(*each) for each in zip(numbers, self._history.visits(numbers), strict=True) if each[1]]

    @guarded
    def people(
        self,
        *,
        cameras: Sequence[str] = (),
        since: Time = None,
        until: Time = None,
        after: str | None = None,
        limit: int = PAGE_SIZE,
    ) -> Page[Identity]:
        """The same people a page at a time, by the start of their latest such sighting, newest first."""
        check_limit(limit)
        names, (low, high) = self._known(cameras), self._period(since, until)
        before = min(as_place(after, LATEST), (math.nextafter(high, math.inf), ""))

        def is_latest(track: TrackRecord, visits: list[TrackSummary]) -> bool:
            """Someone is listed at this one track, so a cursor need not remember who has been listed."""
            wanted = (each for each in reversed(visits) if each.start <= high and each.end >= low)
            return next((each.id for each in wanted if not names or each.camera in names), None) == track.id

        found: list[Identity] = []
        known: dict[int, list[TrackSummary]] = {}
        for count, places in enumerate(pages(self._history.places_before(names, before, low, limit), PAGE_SIZE), 1):
            tracks = [each for each in self._history.tracks(track for _, track in places) if each.end >= low]
            new = list({track.identity for track in tracks if track.identity} - known.keys())
            known.update(zip(new, self._history.visits(new), strict=True))
            for track in tracks:
                if track.identity and is_latest(track, known[track.identity]):
                    if len(found) == limit:
                        return Page(found, as_cursor(before))
                    found.append(Identity.of(track.identity, known[track.identity]))
                    before = track.start, track.id
            if count * PAGE_SIZE >= MOST_SCANNED:
                return Page(found, as_cursor(places[-1]))
        return Page(found, None)

    @guarded
    def person(self, identity: int) -> Identity:
        """One that was merged gives its successor."""
        while True:
            current = self._history.current(identity)
            if visits := next(self._history.visits([current])):  # Unless it was merged just now.
                return Identity.of(current, visits)

    @guarded
    def history(self, identity: int) -> list[Sighting]:
        """An identity's sightings in order. One that was merged gives its successor's."""
        identity = self._history.current(identity)
        self._log("view", [identity], "history")
        tracks = self._history.tracks_of(identity)
        first_serial: dict[str, int] = {}
        for track in sorted(tracks, key=lambda track: track.serial):
            first_serial.setdefault(track.timeline, track.serial)
        return list(self._describe(sorted(tracks, key=lambda track: first_serial[track.timeline])))

    @guarded
    def journey(
        self, identity: int, *, since: Time = None, after: str | None = None, limit: int = PAGE_SIZE
    ) -> Page[Sighting]:
        """The same sightings a page at a time, in order of their start, which is `since` at the earliest."""
        check_limit(limit)
        identity = self._history.current(identity)
        place = max(as_place(after, EARLIEST), (self._period(since, None)[0], ""))
        self._log("view", [identity], "history")
        tracks, cursor = _page_of(self._history.places_of(identity, place, limit + 2), limit)
        return Page(list(self._describe(self._history.tracks(tracks))), cursor)

    def sightings(self, *, cameras: Sequence[str] = (), since: Time = None, until: Time = None) -> Iterator[Sighting]:
        """All tracks in view between the two times, camera by camera."""
        with self._errors():
            yield from self._describe(self._tracks(cameras, since, until))

    @guarded
    def sighting(self, id: str) -> Sighting:
        return next(self._describe([self._history.track(id)]))

    @guarded
    def doubts(self, *, after: str | None = None, limit: int = PAGE_SIZE) -> Page[Doubt]:
        """The links that are less than 90% sure and that nobody has settled, newest first."""
        check_limit(limit)
        history = self._history
        ids, cursor = _page_of(history.doubtful_before(as_place(after, LATEST), limit + 2), limit)
        doubtful = list(self._describe(history.tracks(ids)))
        rivals = [each.link.runner_up if each.link else None for each in doubtful]
        numbers = list({*(each.identity or 0 for each in doubtful), *filter(None, rivals)})
        visits = dict(zip(numbers, history.visits(numbers), strict=True))
        pairs = [
            (_beside(each, visits[each.identity or 0]), _beside(each, visits[rival]) if rival else None)
            for each, rival in zip(doubtful, rivals, strict=True)
        ]
        others = {each.id: each for each in self._describe(history.tracks(filter(None, itertools.chain(*pairs))))}
        beside = ((others.get(earlier or ""), others.get(rival or "")) for earlier, rival in pairs)
        return Page([Doubt(each, *pair) for each, pair in zip(doubtful, beside, strict=True)], cursor)

    @guarded
    def count_doubts(self) -> int:
        return self._history.count_doubtful()

    def _tracks(self, cameras: Sequence[str], since: Time, until: Time) -> Iterator[TrackRecord]:
        period = self._period(since, until)
        for camera in self._known(cameras) or self._history.cameras():
            yield from self._history.tracks_in(camera, *period)


def _beside(sighting: Sighting, visits: list[TrackSummary]) -> str | None:
    """The best track to compare a sighting with: one that has a crop, came before, and is near in time."""

    def rank(visit: TrackSummary) -> tuple[bool, bool, float]:
        return not visit.weight, round(visit.start, 3) > sighting.start, abs(visit.start - sighting.start)

    others = [visit for visit in visits if visit.id != sighting.id]
    return min(others, key=rank).id if others else None
