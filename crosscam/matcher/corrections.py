"""Carries out an operator's merge, split, confirmation or undo.

Every track that a correction touches is finalised. Finalised tracks never move, and two identities that both have
finalised tracks never merge, so the linker cannot override a correction. An open track is still cut where the
tracker switches to someone else.
"""

import copy
import time
from collections import defaultdict

from crosscam.errors import InputError, NotFoundError
from crosscam.matcher import lent_holds, stale_reasons
from crosscam.matcher.association.linker import Linker
from crosscam.messages import Command
from crosscam.store.history import History
from crosscam.store.records import CorrectionAction, CorrectionRecord, Event, EventType, TrackRecord, seen_together


class Corrector:
    """Applies one correction. Commit the linker's changes first. A refused command changes nothing."""

    def __init__(self, linker: Linker, history: History, command: Command) -> None:
        self._linker, self._history, self._command = linker, history, command

    def carry_out(self) -> CorrectionRecord:
        actions = {"merge": self._merge, "split": self._split, "confirm": self._confirm, "undo": self._undo}
        done = actions[self._command.action]()
        self._linker.changes.corrections.append(done)
        return done

    def _merge(self) -> CorrectionRecord:
        kept, *absorbed = sorted({self._history.current(identity) for identity in self._command.identities})
        if not absorbed:
            raise InputError(f"those are all identity {kept} already")
        staying = self._tracks_of(kept)
        moving = [track for identity in absorbed for track in self._tracks_of(identity)]
        _refuse_if_together([*staying, *moving])
        loans = lent_holds.loans_of_merge(self._history, [*staying, *moving])
        done = self._move(moving, staying, kept, "merge")
        done.loans = loans
        for identity in absorbed:
            self._linker.retire(identity, kept, done.number)
        return done

    def _split(self) -> CorrectionRecord:
        identity = self._history.current(self._command.identities[0])
        tracks = self._tracks_of(identity)
        chosen = set()
        for name in self._command.tracks:
            matches = [track.id for track in tracks if name in (track.id, track.name)]
            if not matches:
                raise NotFoundError(
                    f"identity {identity} has no track {name}; `crosscam history {identity}` lists them"
                )
            if len(matches) > 1:
                raise InputError(f"several cameras have a track {name}; give one of {', '.join(matches)}")
            chosen.add(matches[0])
        if not 0 < len(chosen) < len(tracks):
            raise InputError(f"a split takes some of identity {identity}'s tracks, not none or all of them")
        moving, staying = ([track for track in tracks if (track.id in chosen) == side] for side in (True, False))
        return self._move(moving, staying, self._linker.new_identity(), "split")

    def _confirm(self) -> CorrectionRecord:
        track = self._latest(self._history.track(self._command.tracks[0]))
        if track.correction is not None:
            raise InputError(f"correction {track.correction} has decided on track {track.label} already")
        if not track.identity or track.probability is None:
            raise InputError(f"track {track.label} is linked to no earlier track, so there is nothing to confirm")
        done = self._record([track], track.identity, "confirm")
        track.correction = done.number
        self._linker.changes.tracks[track.id] = track
        self._finalise(*self._tracks_of(track.identity))
        return done

    def _undo(self) -> CorrectionRecord:
        number = self._command.undoes
        done = self._history.last_correction() if number is None else self._history.correction(number)
        if done is None or done.undone:
            raise NotFoundError(f"there is no correction {f'{number} ' if number else ''}to undo")
        if not done.before:
            raise NotFoundError(f"correction {done.number} cannot be undone, because whom it concerned has been erased")
        moved = [self._latest(track) for track in self._history.tracks(each.id for each in done.before)]
        if later := next((track.correction for track in moved if track.correction != done.number), None):
            raise InputError(f"correction {later} has changed these tracks again; undo that first")
        if done.action == "confirm":
            for track in moved:
                track.correction = None
                self._linker.changes.tracks[track.id] = track
                self._finalise(track)
        else:
            if done.action == "merge" and done.loans is None:
                done.loans = lent_holds.inferred_loans(self._history, done)
            self._move_back(done, moved)
        done.undone, done.before = True, []
        if done.action != "confirm":
            lent_holds.take_back(self._history, done, moved, self._linker.changes)
        return done

    def _move_back(self, done: CorrectionRecord, moved: list[TrackRecord]) -> None:
        before = {track.id: track for track in done.before}
        origins: dict[int, list[TrackRecord]] = defaultdict(list)
        for track in moved:
            origin = before[track.id].identity or 0
            if not (current := self._history.resolve(origin)):
                raise NotFoundError(f"correction {done.number} cannot be undone, because identity {origin} is erased")
            origins[origin if done.action == "merge" else current].append(track)
        waiting = {origin: [each for each in self._tracks_of(origin) if each.id not in before] for origin in origins}
        for origin, tracks in origins.items():
            _refuse_if_together([*tracks, *waiting[origin]])
        rivals = self._history.resolve_all(track.runner_up for track in done.before if track.runner_up)
        others = [track for track in self._tracks_of(done.identity) if track.id not in before]
        for origin, tracks in origins.items():
            self._linker.counters.people += self._history.resolve(origin) != origin
            for track in tracks:
                track.take_reasons(before[track.id])
                track.correction = before[track.id].correction
                if not rivals.get(track.runner_up or 0):
                    track.runner_up = track.runner_up_probability = None
            for track in stale_reasons.without_basis([*tracks, *waiting[origin]]):
                if track.id in before:  # What it had been linked to has since expired or moved.
                    track.take_reasons(None)
            for track in tracks:
                self._reassign(track, origin, "moved", done.number)
        self._finalise(*others)
        if origins and not others:
            self._linker.retire(done.identity, min(origins), done.number)

    def _record(self, tracks: list[TrackRecord], identity: int, action: CorrectionAction) -> CorrectionRecord:
        number, origins = self._history.count_corrections() + 1, sorted({track.identity or 0 for track in tracks})
        return CorrectionRecord(
            number, action, identity, origins, len(tracks), time.time(), self._command.actor, copy.deepcopy(tracks)
        )

    def _move(
        self, moving: list[TrackRecord], staying: list[TrackRecord], identity: int, action: CorrectionAction
    ) -> CorrectionRecord:
        done = self._record(moving, identity, action)
        for track in moving:
            track.take_reasons(None)
            track.correction = done.number
            self._reassign(track, identity, "moved" if action == "merge" else "split", done.number)
        self._finalise(*staying)
        return done

    def _reassign(self, track: TrackRecord, identity: int, kind: EventType, number: int) -> None:
        when = self._linker.time_of(track)
        event = Event(kind, when, identity, track.identity, track.id, track.camera, correction=number)
        self._linker.changes.events.append(event)
        self._linker.changes.reassign(track, identity)
        self._finalise(track)

    def _finalise(self, *records: TrackRecord) -> None:
        for record in records:
            if track := self._linker.gallery.get(record.id):
                self._linker.finalise(track)

    def _latest(self, record: TrackRecord) -> TrackRecord:
        track = self._linker.gallery.get(record.id)
        return track.record if track else record

    def _tracks_of(self, identity: int) -> list[TrackRecord]:
        return [self._latest(track) for track in self._history.tracks_of(identity)]


def _refuse_if_together(tracks: list[TrackRecord]) -> None:
    if pair := seen_together(tracks):
        first, second = (track.label for track in pair)
        raise InputError(f"camera {pair[0].camera} shows tracks {first} and {second} at once, so they are two people")
