"""Saves the linker's state with each commit, and restores it."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct

from crosscam.config import CameraLink
from crosscam.matcher import migration
from crosscam.matcher.association.appearance import Appearance
from crosscam.matcher.association.gallery import Gallery, Notes, Track
from crosscam.matcher.association.learning import Learned
from crosscam.matcher.association.linker import Agenda, Counters, Linker
from crosscam.store.history import History
from crosscam.store.packing import pack, unpack
from crosscam.store.records import Changes


class _SavedTrack(Struct, array_like=True):
    notes: Notes
    vector: bytes


def restore_linker(history: History, links: Sequence[CameraLink] | None = None, *, tracks: bool = True) -> Linker:
    """The linker as of the last commit. `links` replaces the stated links, and `tracks` fills its gallery."""
    if migration.is_needed(history):
        return migration.linker_of_format_1(history, links)
    model, dimensions = history.fact("model") or "", int(history.fact("dimensions") or 0)
    counters = Counters(**{name: int(history.fact(name) or 0) for name in Counters.__struct_fields__})
    state = history.matcher_state(model, "learned")
    gallery = Gallery(Appearance.unknown(dimensions), unpack(state["cameras"], list[str]) if "cameras" in state else [])
    saved = history.matcher_state(model, "memory") if tracks else {}
    for record in sorted(history.tracks(saved), key=lambda record: record.serial):
        each = unpack(saved[record.id], _SavedTrack)
        gallery.add(Track(record, each.notes), np.frombuffer(each.vector, np.float32) if each.vector else None)
    if "appearance" in state:
        gallery.use(unpack(state["appearance"], Appearance))
    learned = unpack(state["site"], Learned) if "site" in state else Learned()
    return Linker(gallery, counters, learned, unpack(state["agenda"], Agenda) if "agenda" in state else Agenda(), links)


def _packed(track: Track, vector: np.ndarray | None) -> bytes:
    return pack(_SavedTrack(track.notes, b"" if vector is None else vector.tobytes()))


def take_changes(linker: Linker) -> Changes:
    """All that the linker has changed since the last call."""
    changes, linker.changes, gallery = linker.changes, Changes(), linker.gallery
    for track_id, track in linker.noted.items():
        changes.gallery[track_id] = _packed(track, gallery.vector(track)) if track else None
    parts = {"appearance": gallery.appearance, "site": linker.learned, "cameras": gallery.cameras}
    changes.learned |= {"agenda": pack(linker.agenda), **{name: pack(parts[name]) for name in linker.unsaved}}
    changes.counters |= msgspec.structs.asdict(linker.counters)
    linker.noted, linker.unsaved = {}, set()
    return changes
