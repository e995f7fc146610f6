"""Gives each track an identity at once, and revises the recent ones as evidence grows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct

from crosscam.config import Link
from crosscam.matcher.appearance import Appearance
from crosscam.matcher.calibration import Calibration
from crosscam.matcher.evidence import Evidence
from crosscam.matcher.grouping import group
from crosscam.matcher.learning import Learned, learn_appearance
from crosscam.matcher.memory import Memory, Track
from crosscam.matcher.numbering import CLEAR_SECONDS, number_groups
from crosscam.matcher.reasons import explain
from crosscam.matcher.routes import Routes
from crosscam.state import pack, unpack
from crosscam.store.records import Changes, Event, Reasons, TrackRecord

WINDOW_TRACKS = 200
"""So many closed tracks are still revised."""
MEMORY_TRACKS = 1500
TRACKS_PER_IDENTITY = 24
REVISE_AFTER_SHARE = 0.12
REVISE_WITHIN_SECONDS = 60.0
RELEARN_AFTER_SHARE = 0.2
NOTABLE_CHANGE = 0.03
AFRESH_ROUNDS = 2
"""The second counts in how common each look is, which the first has measured."""


class Counters(Struct):
    """They outlast a change of model."""

    last_identity: int = 0
    last_serial: int = 0
    people: int = 0
    forgotten_up_to: int = 0
    """No track with a later serial has to be looked for in Milvus."""


class Clock(Struct):
    now: float = 0.0
    revised_at: float = 0.0
    news: int = 0
    """Crops and ends of tracks since the last revision."""
    relearned_at_serial: int = 0
    last_pass_due: bool = False


class Linker:
    """Knows no store. All that it changes, it notes in `changes`, from which it can be restored."""

    def __init__(self, dimensions: int, links: Sequence[Link], counters: Counters, learned: dict[str, bytes]) -> None:
        self.changes = Changes()
        self.counters = counters
        self.clock = unpack(learned["clock"], Clock) if "clock" in learned else Clock()
        self.learned = Learned.restored(learned)
        appearance = Appearance(np.zeros(dimensions, np.float32))
        self.memory = Memory(
            dimensions, unpack(learned["appearance"], Appearance) if "appearance" in learned else appearance
        )
        self._links = links
        self._noted: dict[str, Track | None] = {}
        self._fresh: dict[str, Track] = {}
        self._unsaved: dict[str, object] = {}
        self._routes = self._current_routes()

    def restore(self, track: Track) -> None:
        self.memory.put(track)
        if track.fresh:
            self._fresh[track.record.id] = track

    def note(self, track: Track, *, new_look: bool = False) -> None:
        """After any change to a track."""
        self.memory.put(track, new_look=new_look)
        self._noted[track.record.id] = track
        if track.fresh:
            self._fresh[track.record.id] = track

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        changes.memory = {name: pack(track) if track else None for name, track in self._noted.items()}
        changes.learned = {name: pack(state) for name, state in {**self._unsaved, "clock": self.clock}.items()}
        changes.counters = msgspec.structs.asdict(self.counters)
        self._noted, self._unsaved = {}, {}
        return changes

    def new_identity(self) -> int:
        self.counters.last_identity += 1
        self.counters.people += 1
        return self.counters.last_identity

    def retire(self, identity: int, successor: int | None, correction: int | None = None) -> None:
        self.counters.people -= 1
        self.changes.successors[identity] = successor
        self.changes.events.append(Event("merged", self.clock.now, successor, identity, correction=correction))

    def announce(self) -> None:
        """Places the tracks that have just become identifiable, and leaves all others as they are."""
        waiting = [track for track in self._take_fresh() if not track.record.identity and not track.settled]
        if waiting := [track for track in waiting if not _too_young(track.record)]:
            self._link(waiting)

    def revision_due(self) -> bool:
        waited = abs(self.clock.now - self.clock.revised_at)
        enough = 1 if waited >= REVISE_WITHIN_SECONDS else max(1, REVISE_AFTER_SHARE * len(self.memory))
        return self.clock.news >= enough and (waited >= 1 or self.clock.news >= WINDOW_TRACKS)

    def unsettled(self) -> list[Track]:
        return sorted(
            (track for track in self.memory.tracks if not track.settled), key=lambda track: track.record.serial
        )

    def revise(self) -> None:
        """Groups the whole window afresh, learns from the result, and settles what has left the window."""
        self._take_fresh()
        self.clock.revised_at, self.clock.news = self.clock.now, 0
        tracks = [track for track in self.unsettled() if not _too_young(track.record)]
        if not tracks:
            return
        evidence = self._link(tracks)
        closed = sorted((track for track in tracks if not track.record.open), key=lambda track: track.touched)
        leaving = {track.record.id for track in closed[:-WINDOW_TRACKS]}
        self.learned.learn(self.memory, evidence, np.array([track.record.id in leaving for track in tracks]))
        for track, commonness in zip(tracks, evidence.commonness.tolist(), strict=True):
            if track.record.id in leaving:
                track.commonness = commonness
                self.settle(track)
        self._forget()
        if self.counters.last_serial - self.clock.relearned_at_serial >= RELEARN_AFTER_SHARE * len(self.memory):
            self.clock.relearned_at_serial = self.counters.last_serial
            learn_appearance(self.memory)
            self._unsaved["appearance"] = self.memory.appearance
        self._routes = self._current_routes()
        self._unsaved["site"] = self.learned

    def successor(self, dimensions: int) -> "Linker":
        """An empty linker for another model. Travel times and the clock depend on no model, so it keeps those."""
        site = msgspec.structs.replace(self.learned, calibration=Calibration())
        return Linker(dimensions, self._links, self.counters, {"clock": pack(self.clock), "site": pack(site)})

    def learn_afresh(self) -> None:
        """Learns a new model's scale from the identities as they stand, before it may move any track."""
        learn_appearance(self.memory)
        slots = np.array([self.memory.slot(track) for track in self.unsettled()])
        for _ in range(AFRESH_ROUNDS if len(slots) else 0):
            evidence = Evidence(self.memory, slots, self._routes, self.learned.calibration, self.counters.people)
            self.learned.learn(self.memory, evidence, np.zeros(len(slots), bool))
        self._unsaved |= {"appearance": self.memory.appearance, "site": self.learned}

    def settle(self, track: Track) -> None:
        track.settled, track.halves = True, None
        if track.bias is None:
            track.bias = self.memory.appearance.bias(track.record.camera)
        self.note(track)

    def drop(self, track: Track) -> None:
        self.memory.remove(track)
        self._noted[track.record.id] = None
        self._fresh.pop(track.record.id, None)

    def _current_routes(self) -> Routes:
        return Routes(self.learned.routes, self._links, self.memory.cameras, self.learned.people)

    def _take_fresh(self) -> list[Track]:
        fresh, self._fresh = sorted(self._fresh.values(), key=lambda track: track.record.serial), {}
        for track in fresh:
            track.fresh = False
            self._noted[track.record.id] = track
        return fresh

    def _link(self, tracks: list[Track]) -> Evidence:
        slots = np.array([self.memory.slot(track) for track in tracks])
        evidence = Evidence(self.memory, slots, self._routes, self.learned.calibration, self.counters.people)
        labels, anchors = group(evidence)
        known = self.counters.last_identity
        numbers = number_groups(tracks, labels[slots], anchors, self.new_identity)
        went: dict[int, Counter[int]] = defaultdict(Counter)
        explained = explain(evidence, labels, numbers, list(self.memory.cameras))
        for track, label, reasons in zip(tracks, labels[slots].tolist(), explained, strict=True):
            record, identity = track.record, numbers.get(label)
            if record.identity != identity or _differ(record, reasons):
                previous = record.identity
                record.take_reasons(reasons)
                self.changes.tracks[record.id] = record
                if previous != identity:
                    self._assign(
                        record, identity, is_new=(identity or 0) > known and identity not in self.memory.members
                    )
                    if previous and identity:
                        went[previous][identity] += 1
                    elif previous:
                        went.setdefault(previous, Counter())
                self.note(track)
        for identity, successors in went.items():
            if identity not in self.memory.members:
                self.retire(identity, max(successors, key=successors.__getitem__, default=None))
        return evidence

    def _assign(self, record: TrackRecord, identity: int | None, *, is_new: bool) -> None:
        event = Event("linked", self.clock.now, identity, record.identity, record.id, record.camera, record.probability)
        if record.identity:
            event.type = "split" if is_new else "moved"
        elif is_new:
            event.type = "new"
        self.changes.events.append(event)
        self.changes.reassign(record, identity)

    def _forget(self) -> None:
        """Leaves the oldest tracks to Milvus. An identity with tracks in the window keeps at least one settled."""
        settled = [track for track in self.memory.tracks if track.settled and not track.record.open]
        settled.sort(key=lambda track: (track.touched, track.record.serial), reverse=True)
        unsettled = self.unsettled()
        active = {track.record.identity for track in unsettled}
        by_view = defaultdict(list)
        for track in unsettled:
            by_view[track.record.view].append(track)
        kept: Counter[int | None] = Counter()
        room = MEMORY_TRACKS - WINDOW_TRACKS
        for track in settled:
            record = track.record
            wanted = room > 0 or (record.identity in active and not kept[record.identity])
            if record.identity and wanted and kept[record.identity] < TRACKS_PER_IDENTITY:
                kept[record.identity] += 1
                room -= 1
                continue
            self.drop(track)
            if record.identity and not kept[record.identity]:
                self.counters.forgotten_up_to = max(self.counters.forgotten_up_to, record.serial)
            for other in by_view[record.view]:
                if record.identity and other.record.start <= record.end and record.start <= other.held_until:
                    other.apart.add(record.identity)
                    self.note(other)


def _too_young(record: TrackRecord) -> bool:
    """A first link waits a moment for the second crop, sooner than be taken back."""
    return record.open and not record.identity and record.name is None and record.end - record.start < CLEAR_SECONDS


def _differ(record: TrackRecord, reasons: Reasons | None) -> bool:
    """Small drifts are not worth a write."""
    if reasons is None or reasons.probability is None or record.probability is None:
        return (reasons is None) != (record.probability is None)
    return abs(reasons.probability - record.probability) > NOTABLE_CHANGE or (
        reasons.travel_from,
        reasons.travel_seconds,
        reasons.runner_up,
    ) != (record.travel_from, record.travel_seconds, record.runner_up)
