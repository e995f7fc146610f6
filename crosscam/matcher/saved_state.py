"""Saves the linker's state with each commit, and restores it, also from store format 1."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct

from crosscam.config import CameraLink
from crosscam.matcher.association.appearance import Appearance
from crosscam.matcher.association.gallery import Gallery, GalleryTrack, Notes
from crosscam.matcher.association.learning import Learned
from crosscam.matcher.association.linker import Agenda, Counters, Linker
from crosscam.matcher.association.routes import RouteCounts
from crosscam.store.history import History
from crosscam.store.packing import pack, unpack
from crosscam.store.records import STORE_FORMAT, Changes, TrackRecord


class _Format1Track(Struct):
    """A track of the gallery in store format 1: a copy of its TrackRecord, with its notes and embedding."""

    record: TrackRecord
    held_until: float
    origin: str = ""
    vector: np.ndarray | None = None
    entry: tuple[float, ...] | None = None
    exit: tuple[float, ...] | None = None
    settled: bool = False
    apart: set[int] = set()
    """Identities that it was seen together with, in tracks that had been evicted from the gallery."""


def restore_linker(history: History, links: Sequence[CameraLink] | None = None, *, tracks: bool = True) -> Linker:
    """Returns the linker as of the last commit. `links` replaces the stated links; `tracks` loads the gallery too."""
    model, dimensions = history.fact("model") or "", int(history.fact("dimensions") or 0)
    if history.fact("format") == "1":
        return _migrate_format_1(history, links, model, dimensions)
    counters = Counters(**{name: int(history.fact(name) or 0) for name in Counters.__struct_fields__})
    state = history.matcher_state(model, "learned")
    gallery = Gallery(Appearance.unknown(dimensions), unpack(state["cameras"], list[str]) if "cameras" in state else [])
    saved = history.matcher_state(model, "memory") if tracks else {}
    for record in sorted(history.tracks(saved), key=lambda record: record.serial):
        notes, vector = unpack(saved[record.id], tuple[Notes, bytes])
        gallery.add(GalleryTrack(record, notes), np.frombuffer(vector, np.float32) if vector else None)
    if "appearance" in state:
        gallery.use(unpack(state["appearance"], Appearance))
    learned = unpack(state["site"], Learned) if "site" in state else Learned()
    return Linker(gallery, counters, learned, unpack(state["agenda"], Agenda) if "agenda" in state else Agenda(), links)


def take_changes(linker: Linker) -> Changes:
    """Returns everything that the linker has changed since the last call, with its own state packed for a commit."""
    changes, linker.changes, gallery = linker.changes, Changes(), linker.gallery
    for track_id, track in linker.noted.items():
        vector = gallery.vector(track) if track else None
        changes.gallery[track_id] = pack((track.notes, b"" if vector is None else vector.tobytes())) if track else None
    parts = {"appearance": gallery.appearance, "site": linker.learned, "cameras": gallery.cameras}
    changes.learned |= {"agenda": pack(linker.agenda), **{name: pack(parts[name]) for name in linker.unsaved}}
    changes.counters |= msgspec.structs.asdict(linker.counters)
    linker.noted, linker.unsaved = {}, set()
    return changes


def _migrate_format_1(history: History, links: Sequence[CameraLink] | None, model: str, dimensions: int) -> Linker:
    """Returns a linker that has relearned the site from the stored identities. Its first commit ends the migration."""
    names = ("last_identity", "last_serial", "people", "forgotten_up_to")
    counters = Counters(*(int(history.fact(name) or 0) for name in names))
    gallery = Gallery(Appearance.unknown(dimensions), [])
    linker = Linker(gallery, counters, Learned(), Agenda(), links)
    saved = history.matcher_state(model, "memory")
    for record in sorted(history.tracks(saved), key=lambda record: record.serial):
        old = unpack(saved[record.id], _Format1Track)
        held_until = math.inf if record.open and record.name is None else old.held_until
        finalised = old.settled or bool(old.apart and record.identity)
        track = GalleryTrack(record, Notes(held_until, old.origin, old.entry or (), old.exit or (), finalised))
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
