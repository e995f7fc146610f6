"""Carries the matcher's state over from store format 1. The history itself is the same in both formats."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from crosscam.config import CameraLink
from crosscam.matcher.association.appearance import Appearance
from crosscam.matcher.association.gallery import Gallery, Notes, Track
from crosscam.matcher.association.learning import Learned
from crosscam.matcher.association.linker import Agenda, Counters, Linker
from crosscam.matcher.association.routes import RouteCounts
from crosscam.store.history import History
from crosscam.store.packing import unpack
from crosscam.store.records import STORE_FORMAT, TrackRecord


class _Format1Track(Struct):
    record: TrackRecord
    held_until: float
    origin: str = ""
    vector: np.ndarray | None = None
    entry: tuple[float, ...] | None = None
    exit: tuple[float, ...] | None = None
    settled: bool = False
    apart: set[int] = set()
    """Identities that it was seen together with, in tracks that were no longer in memory."""


def is_needed(history: History) -> bool:
    return history.fact("format") == "1"


def linker_of_format_1(history: History, links: Sequence[CameraLink] | None) -> Linker:
    """A linker whose first commit completes the migration. It learns the site again from the stored identities."""
    names = ("last_identity", "last_serial", "people", "forgotten_up_to")
    counters = Counters(*(int(history.fact(name) or 0) for name in names))
    gallery = Gallery(Appearance.unknown(int(history.fact("dimensions") or 0)), [])
    linker = Linker(gallery, counters, Learned(), Agenda(), links)
    saved = history.matcher_state(history.fact("model") or "", "memory")
    for record in sorted(history.tracks(saved), key=lambda record: record.serial):
        old = unpack(saved[record.id], _Format1Track)
        held_until = math.inf if record.open and record.name is None else old.held_until
        finalised = old.settled or bool(old.apart and record.identity)
        track = Track(record, Notes(held_until, old.origin, old.entry or (), old.exit or (), finalised))
        linker.add(track, old.vector)
        linker.agenda.clocks.advance(track.clock, record.end)
        if record.open:
            linker.reconsider(track)
    revisable = {track.record.id for track in gallery.tracks.values() if not track.notes.finalised}
    tracks = [record for record in history.all_tracks() if record.identity]
    if tracks:
        counted = np.array([record.id not in revisable for record in tracks])
        linker.learned.finalised_routes = RouteCounts.of(gallery.rows_for(tracks), counted)
    linker.learn(afresh=True)
    linker.changes.counters["format"] = STORE_FORMAT
    return linker
