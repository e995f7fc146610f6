"""`crosscam.open_store`: queries and corrections on a store."""

import contextlib
import functools
import math
import os
import time
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from zoneinfo import ZoneInfo

from redis.exceptions import NoPermissionError

from crosscam.errors import InputError, NotFoundError, StoreError
from crosscam.messages import Correction
from crosscam.results import Candidate, Corrected, Identity, ModelVersion, Sighting, SiteKnowledge
from crosscam.store import DEFAULT_STORE
from crosscam.store.expiry import Expiry
from crosscam.store.records import TrackRecord
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.versions import Versions
from crosscam.store.writer import BusyError, Writer
from crosscam.times import parse_time

if TYPE_CHECKING:
    from crosscam.search import Searcher

Time = str | float | datetime | None
ExportFormat = Literal["boxes", "tracks", "mot", "video"]

CORRECTION_SECONDS = 60


def open_store(path: str | os.PathLike[str] = DEFAULT_STORE) -> "Store":
    """Opens a store, also while a run is writing to it. Close it, or use it in a `with` block."""
    store = SiteStore(Path(path))
    try:
        _enforce_retention(store)
    except BaseException:
        store.close()
        raise
    return Store(store)


@store_errors()
def _enforce_retention(store: SiteStore) -> None:
    """What expired while no matcher ran must not be shown."""
    if Expiry(store.history).overdue():
        with contextlib.suppress(BusyError, NoPermissionError), Writer(store.history) as writer:
            from crosscam.matcher.stage import expire_all

            expire_all(store, writer)


class Store:
    """What is heavy to import is imported where it is used, so that a plain query starts at once."""

    def __init__(self, store: SiteStore) -> None:
        self._store, self._history = store, store.history
        self._searcher: Searcher | None = None

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def zone(self) -> ZoneInfo:
        """The site's time zone, in which times without an offset are read."""
        return self._store.zone

    @store_errors()
    def cameras(self) -> list[str]:
        return list(self._history.cameras())

    @store_errors()
    def identities(self, *, cameras: Sequence[str] = (), since: Time = None, until: Time = None) -> list[Identity]:
        """Everyone, or those whom any of the cameras saw between the two times."""
        numbers: Iterable[int] = self._history.identities()
        if cameras or since is not None or until is not None:
            numbers = sorted({track.identity for track in self._tracks(cameras, since, until) if track.identity})
        found = ((number, self._history.tracks_of(number)) for number in numbers)
        return [
            Identity(
                number,
                list(dict.fromkeys(each.camera for each in tracks)),
                len(tracks),
                round(tracks[0].start, 3),
                round(max(each.end for each in tracks), 3),
            )
            for number, tracks in found
            if tracks
        ]

    @store_errors()
    def history(self, identity: int) -> list[Sighting]:
        """An identity's sightings in order. One that was merged gives its successor's."""
        tracks = self._history.tracks_of(self._history.current(identity))
        first_serial: dict[str, int] = {}
        for track in sorted(tracks, key=lambda track: track.serial):
            first_serial.setdefault(track.timeline, track.serial)
        return list(map(self._describer(), sorted(tracks, key=lambda track: first_serial[track.timeline])))

    def sightings(self, *, cameras: Sequence[str] = (), since: Time = None, until: Time = None) -> Iterator[Sighting]:
        """All tracks in view between the two times, camera by camera."""
        with store_errors():
            yield from map(self._describer(), self._tracks(cameras, since, until))

    @store_errors()
    def crops(self, sighting: Sighting) -> list[bytes]:
        """A sighting's crops as JPEG files, exactly as they were embedded."""
        return [crop.image for segment in self._store.segments(sighting.id) for crop in segment.crops]

    @store_errors()
    def search(
        self,
        image: str | os.PathLike[str],
        *,
        limit: int = 10,
        person: int = 1,
        cameras: Sequence[str] = (),
        since: Time = None,
        until: Time = None,
    ) -> list[Candidate]:
        """The identities most like the person in a crop or a whole picture. `person` counts from the largest."""
        from crosscam.pictures import read_picture
        from crosscam.search import Searcher

        picture, where = read_picture(Path(image)), (self._known(cameras), self._period(since, until))
        if limit < 1 or not self._history.count_identities():
            return []
        if not self._searcher or self._searcher.model != self._history.fact("model"):
            self._searcher = Searcher(self._store)
        people = self._searcher.people_in(picture)
        if not 1 <= person <= len(people):
            raise InputError(
                f"{image}: shows {len(people)} people, so there is no person {person}"
                if len(people)
                else f"{image}: shows nobody"
            )
        return self._searcher.candidates(picture, people[person - 1], limit, where, self._describer())

    @store_errors()
    def export(self, format: ExportFormat, output: str | os.PathLike[str]) -> list[Path]:
        """Writes the store's results, and returns the files written."""
        from crosscam.exports import export

        return export(self._store, format, Path(output))

    @store_errors()
    def learned(self) -> SiteKnowledge:
        from crosscam.matcher.knowledge import site_knowledge

        return site_knowledge(self._history)

    @store_errors()
    def versions(self) -> list[ModelVersion]:
        """The models that the store has used or been offered, oldest first."""
        versions, in_use = Versions(self._history), self._history.fact("model")
        wanted = versions.wanted()
        return [ModelVersion.of(each, in_use, wanted.model if wanted else None) for each in versions.all()]

    @store_errors()
    def promote(self, version: int | str | os.PathLike[str]) -> ModelVersion:
        """Changes to a version, or to anything that `--reid` takes. A running matcher does so in the background."""
        from crosscam.promotion import promote

        return promote(self._store, version if isinstance(version, int) else os.fspath(version))

    @store_errors()
    def roll_back(self) -> ModelVersion:
        """Takes back the latest promotion."""
        from crosscam.promotion import roll_back

        return roll_back(self._store)

    def merge(self, first: int, second: int, *more: int) -> Corrected:
        """Declares identities to be one person. The oldest number stays."""
        return self._correct(Correction(uuid.uuid4().hex, "merge", self._existing(first, second, *more)))

    def split(self, identity: int, tracks: Sequence[str]) -> Corrected:
        """Moves some of an identity's tracks to a new identity."""
        return self._correct(Correction(uuid.uuid4().hex, "split", self._existing(identity), tuple(tracks)))

    def undo(self, correction: int | None = None) -> Corrected:
        """Takes back a merge or split; by default the latest."""
        return self._correct(Correction(uuid.uuid4().hex, "undo", undoes=correction))

    @store_errors()
    def _existing(self, *identities: int) -> tuple[int, ...]:
        return tuple(map(self._history.current, identities))

    @store_errors()
    def _correct(self, command: Correction) -> Corrected:
        """Sends the command to the matcher, and is the matcher itself when none is running."""
        from crosscam.matcher.stage import MatcherStage

        self._history.send(command)
        deadline = time.monotonic() + CORRECTION_SECONDS
        try:
            while not (reply := self._history.reply_to(command)):
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"the running matcher did not answer in {CORRECTION_SECONDS} s; nothing was changed"
                    )
                try:
                    with Writer(self._history) as writer:
                        MatcherStage(self._store, writer).serve_commands()
                except BusyError:
                    time.sleep(0.1)
        finally:
            self._history.withdraw(command)
        if reply.correction is None or reply.identity is None:
            raise (NotFoundError if reply.not_found else InputError)(reply.error)
        return Corrected(reply.correction, reply.identity)

    def _tracks(self, cameras: Sequence[str], since: Time, until: Time) -> Iterator[TrackRecord]:
        period = self._period(since, until)
        for camera in self._known(cameras) or self._history.cameras():
            yield from self._history.tracks_in(camera, *period)

    def _known(self, cameras: Sequence[str]) -> list[str]:
        names = [unicodedata.normalize("NFC", name) for name in ([cameras] if isinstance(cameras, str) else cameras)]
        known = self._history.cameras() if names else {}
        if unknown := [name for name in names if name not in known]:
            raise NotFoundError(f"there is no camera {unknown[0]}; the store has {', '.join(known) or 'none'}")
        return list(dict.fromkeys(names))

    def _period(self, since: Time, until: Time) -> tuple[float, float]:
        low = -math.inf if since is None else parse_time(str(since), self.zone)
        high = math.inf if until is None else parse_time(str(until), self.zone)
        if low > high:
            raise InputError(f"{since} is later than {until}")
        return low, high

    def _describer(self) -> Callable[[TrackRecord], Sighting]:
        progress, resolve = functools.cache(self._history.progress), functools.lru_cache(4096)(self._history.resolve)

        def describe(track: TrackRecord) -> Sighting:
            source, rival = progress(track.source), resolve(track.runner_up) if track.runner_up else None
            return Sighting.of(
                track, source.source.location if source else "", None if rival == track.identity else rival
            )

        return describe
