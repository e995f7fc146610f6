"""What all parts of a `Store` share."""

import functools
import math
import os
import pwd
import re
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Concatenate, ParamSpec, Self, TypeVar
from zoneinfo import ZoneInfo

import redis

from crosscam.errors import InputError, NotFoundError, StoreError
from crosscam.results import Sighting
from crosscam.store.audit import Action, AuditEntry, AuditLog
from crosscam.store.history import Place, pages
from crosscam.store.records import TrackRecord
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.times import parse_time

Time = str | float | datetime | None
Part = TypeVar("Part", bound="Base")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

PAGE_SIZE = 50
LARGEST_PAGE = 1000


def guarded(method: Callable[Concatenate[Part, Arguments], Result]) -> Callable[Concatenate[Part, Arguments], Result]:
    """Turns a failure of the servers or the disk into a `StoreError`."""

    @functools.wraps(method)
    def call(self: Part, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        with self._errors():
            return method(self, *arguments, **named)

    return call


def check_limit(limit: int) -> None:
    if not 1 <= limit <= LARGEST_PAGE:
        raise InputError(f"a limit is from 1 to {LARGEST_PAGE}, unlike {limit}")


def check_cursor(cursor: str, shape: str) -> str:
    if not re.fullmatch(shape, cursor, re.ASCII):
        raise InputError(f"{cursor[:40]!r} is not a cursor of this list")
    return cursor


def check_stream_cursor(cursor: str) -> str:
    return check_cursor(cursor, r"\d{1,18}(-\d{1,18})?")


def as_cursor(place: Place) -> str:
    return f"{place[0]!r}_{place[1]}"


def as_place(cursor: str | None, default: Place) -> Place:
    if cursor is None:
        return default
    start, _, track = check_cursor(cursor, r"-?\d{1,11}(\.\d+)?(e-\d+)?_[0-9a-f]{16}").partition("_")
    return float(start), track


def storable(text: str) -> str:
    """A file's name or a request can hold halves of characters, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _login() -> str:
    """From the process's user, which unlike $USER is not the caller's to choose."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # As in a container.
        return f"uid {os.getuid()}"


class Base:
    def __init__(self, store: SiteStore, actor: str | None = None, via: str = "python") -> None:
        self._store, self._history, self._actor, self._via = store, store.history, storable(actor or _login()), via

    def acting_as(self, actor: str | None = None, *, via: str) -> Self:
        """The same open store, under another name in the audit log. Closing either closes both."""
        return type(self)(self._store, actor, via)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def zone(self) -> ZoneInfo:
        """The site's time zone, in which times without an offset are read."""
        return self._store.zone

    @contextmanager
    def _errors(self) -> Iterator[None]:
        with store_errors():
            try:
                yield
            except (redis.RedisError, StoreError):
                self._store.check_room()
                raise

    def _log(self, action: Action, identities: Iterable[int | None] = (), detail: str = "") -> None:
        """Before anything is handed out, so that what cannot be logged is not shown."""
        numbers = tuple(filter(None, identities))
        entry = AuditEntry(time.time(), self._actor, self._via, action, numbers, storable(detail))
        AuditLog(self._history).add(entry)

    def _record(self, sighting: Sighting | str) -> TrackRecord:
        return self._history.track(sighting if isinstance(sighting, str) else sighting.id)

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

    def _describe(self, tracks: Iterable[TrackRecord]) -> Iterator[Sighting]:
        for page in pages(tracks):
            sources = self._history.sources_of(track.source for track in page)
            rivals = self._history.resolve_all(track.runner_up for track in page if track.runner_up)
            for track in page:
                source, rival = sources.get(track.source), rivals.get(track.runner_up or 0)
                yield Sighting.of(track, source.location if source else "", None if rival == track.identity else rival)
