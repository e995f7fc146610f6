"""Erases tracks from the history and the gallery: a few as they expire, or all of one person's for `forget`."""

import time
from collections import Counter

from msgspec.structs import replace

from crosscam.errors import InputError
from crosscam.matcher.assembly import Assembler
from crosscam.matcher.association.linker import Linker
from crosscam.messages import Command, TrackBatch, stable_id
from crosscam.store.events import EventStream
from crosscam.store.history import History
from crosscam.store.holds import Holds
from crosscam.store.records import Event, EventType, Reply, TrackRecord

TRACKER_STATE_SECONDS = 10.0
"""A tracker has dropped all it knows of someone this long after it last saw them."""


def erase_tracks(linker: Linker, history: History, records: list[TrackRecord], kind: EventType) -> None:
    """Erases tracks from the gallery, and at the next commit from the history. Commit the linker's changes first."""
    changes = linker.changes
    changes.erasure.tracks = records
    for record in records:
        if track := linker.gallery.get(record.id):
            linker.drop(track)
    leaving = Counter(record.identity for record in records if record.identity)
    for identity, stored in history.count_tracks_of(leaving).items():
        if stored <= leaving[identity]:
            linker.counters.people -= 1
            changes.erasure.identities.append(identity)
            changes.events.append(Event(kind, time.time(), identity))
    # Corrections keep copies of tracks. A track names its latest correction, and each copy names the one before.
    gone, numbers = {record.id for record in records}, {record.correction or 0 for record in records}
    while number := max(numbers, default=0):
        numbers.remove(number)
        if correction := history.correction(number):
            numbers |= {track.correction or 0 for track in correction.before if track.id in gone}
            correction.before = [track for track in correction.before if track.id not in gone]
            changes.corrections.append(correction)


def _digest(origin: str) -> str:
    return stable_id("forgotten", origin)


class Eraser:
    """Carries out `forget`, and keeps the person from coming back.

    Batches that are delivered again are skipped by their position. New segments are recognised by a digest of their id.
    """

    def __init__(self, linker: Linker, assembler: Assembler, history: History) -> None:
        self._linker, self._assembler, self._history = linker, assembler, history
        self._still_tracked = history.forgotten()

    def without_the_forgotten(self, batch: TrackBatch) -> TrackBatch:
        """Removes forgotten tracks from a batch, and with them its checkpoint, which holds their colours and boxes."""
        if not self._still_tracked:
            return batch
        kept = [segment for segment in batch.segments if _digest(segment.track) not in self._still_tracked]
        return batch if len(kept) == len(batch.segments) else replace(batch, segments=kept, checkpoint=None)

    def forget(self, command: Command) -> Reply:
        history, erasure = self._history, self._linker.changes.erasure
        identity = history.current(command.identities[0])
        if Holds(history).on([identity]):
            raise InputError(f"identity {identity} is held; `crosscam release {identity}` lifts the hold")
        records, merged = history.tracks_of(identity), history.merged_into(identity)
        for record in records:
            if record.open and (track := self._linker.gallery.get(record.id)):
                erasure.still_tracked.append(_digest(track.notes.origin))
                self._assembler.discard(track)
        self._still_tracked.update(erasure.still_tracked)
        erase_tracks(self._linker, history, records, "erased")
        erasure.command = command.id
        erasure.identities += merged
        tracks, numbers = {record.id for record in records}, {identity, *merged}
        erasure.events = [
            position
            for position, event in EventStream(history).all()
            if event.track in tracks or (event.type == "merged" and event.previous in numbers)
        ]
        return Reply(identity=identity, tracks=len(records), merged=merged, sources=self._clear_checkpoints(records))

    def _clear_checkpoints(self, records: list[TrackRecord]) -> list[str]:
        """Drops the checkpoints that may describe the person, and returns the locations of the person's sources.

        A recording that has lost its checkpoint is read again from its start.
        """
        places, sources = set(), {record.source for record in records}
        by_view: dict[str, list[TrackRecord]] = {}
        for record in records:
            by_view.setdefault(record.view, []).append(record)
        for progress in self._history.all_progress():
            source, checkpoint = progress.source, progress.checkpoint
            own = by_view.get(source.view, ())
            if source.id in sources or any(each.start <= source.start <= each.end for each in own):
                places.add(source.location)
            if checkpoint and any(
                each.start <= checkpoint.time and (each.open or checkpoint.time <= each.end + TRACKER_STATE_SECONDS)
                for each in own
            ):
                self._linker.changes.progress[source.id] = replace(progress, checkpoint=None)
        return sorted(places)
