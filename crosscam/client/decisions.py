"""Corrections, holds and erasures, which reach the matcher as commands, and the log of who did what."""

import uuid
from collections.abc import Sequence
from typing import Any

from crosscam.client.base import (
    PAGE_SIZE,
    Base,
    Time,
    check_cursor,
    check_limit,
    check_stream_cursor,
    guarded,
    storable,
)
from crosscam.client.remains import remains
from crosscam.errors import InputError, NotFoundError, StoreError
from crosscam.matcher.commanding import see_to_it, send
from crosscam.messages import Command
from crosscam.results import Corrected, Correction, Forgotten, Page, Relinked, Sighting
from crosscam.store.audit import AuditEntry, AuditLog
from crosscam.store.holds import Holds
from crosscam.store.records import Hold, Reply
from crosscam.store.scrubbing import Scrubber

ERASING_SECONDS = 600
LONGEST_REASON = 1000


class Decisions(Base):
    @guarded
    def merge(self, first: int, second: int, *more: int) -> Corrected:
        """Declares identities to be one person. The oldest number stays."""
        return self._correct("merge", (first, second, *more))

    @guarded
    def split(self, identity: int, tracks: Sequence[str]) -> Corrected:
        """Moves some of an identity's tracks to a new identity."""
        names = [tracks] if isinstance(tracks, str) else tracks
        return self._correct("split", [identity], tracks=tuple(map(storable, names)))

    @guarded
    def confirm(self, sighting: Sighting | str) -> Corrected:
        """Declares a sighting's link right, which takes it off the list of doubts."""
        return self._correct("confirm", tracks=(self._record(sighting).id,))

    @guarded
    def undo(self, correction: int | None = None) -> Corrected:
        """Takes back a correction; by default the latest."""
        if correction is not None and not self._history.correction(correction):
            raise NotFoundError(f"there is no correction {correction} to undo")
        return self._correct("undo", undoes=correction)

    @guarded
    def relink(self, *, since: Time = None, until: Time = None) -> Relinked:
        """Links the tracks of a period afresh, or of the whole store. Corrections stay, and old numbers resolve."""
        from crosscam.matcher.relinking import relink  # Queries need none of its libraries.

        return relink(self._store, *self._period(since, until), self._actor, self._via)

    @guarded
    def corrections(self, *, after: str | None = None, limit: int = PAGE_SIZE) -> Page[Correction]:
        """Newest first."""
        check_limit(limit)
        first = self._history.count_corrections()
        if after is not None:
            first = min(first, int(check_cursor(after, r"\d{1,11}")) - 1)
        last = max(first - limit, 0) + 1
        records = map(self._history.correction, range(first, last - 1, -1))
        return Page([Correction.of(each) for each in records if each], str(last) if last > 1 else None)

    @guarded
    def hold(self, identity: int, reason: str) -> int:
        """Exempts an identity from retention and from `forget`. Returns its number today."""
        if not reason.strip():
            raise InputError("a hold needs a reason")
        return self._send("hold", [identity], reason=_checked(reason)).identity or 0

    @guarded
    def release(self, identity: int, reason: str = "") -> int:
        """Lifts all holds on an identity, but not on others that they have spread to. Returns its number today."""
        return self._send("release", [identity], reason=_checked(reason)).identity or 0

    @guarded
    def holds(self, identity: int | None = None) -> dict[int, list[Hold]]:
        """By identity: all, or those on one."""
        holds = Holds(self._history)
        return holds.all() if identity is None else holds.on([self._history.current(identity)])

    @guarded
    def forget(self, identity: int) -> Forgotten:
        """Erases an identity, and all merged into it, from every store. Nothing undoes this."""
        reply, scrubber = self._send("forget", [identity]), Scrubber(self._store)
        if not see_to_it(
            self._store, lambda: not scrubber.tracks_remain(), lambda _: scrubber.finish_tracks(), ERASING_SECONDS
        ):
            raise StoreError(f"identity {identity} has left the history, but the matcher is still deleting its files")
        scrubber.finish_log()
        return Forgotten(reply.identity or 0, reply.merged, reply.tracks, *remains(self._store, reply.sources))

    @guarded
    def audit(self, *, after: str | None = None, limit: int = PAGE_SIZE) -> Page[AuditEntry]:
        """Newest first."""
        check_limit(limit)
        if after is not None and not check_stream_cursor(after).strip("0-"):
            return Page([], None)  # Redis refuses to look before its first possible id.
        found = AuditLog(self._history).before(after, limit + 1)
        return Page([entry for _, entry in found[:limit]], found[limit - 1][0] if len(found) > limit else None)

    def _correct(self, action: Any, identities: Sequence[int] = (), **details: Any) -> Corrected:
        reply = self._send(action, identities, **details)
        return Corrected(reply.correction or 0, reply.identity or 0)

    def _send(self, action: Any, identities: Sequence[int], **details: Any) -> Reply:
        current = tuple(map(self._history.current, identities))
        return send(
            self._store, Command(uuid.uuid4().hex, action, current, actor=self._actor, via=self._via, **details)
        )


def _checked(reason: str) -> str:
    if len(reason) > LONGEST_REASON:
        raise InputError(f"a reason has at most {LONGEST_REASON} characters")
    return storable(reason.strip())
