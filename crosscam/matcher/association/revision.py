"""Revises one identity: takes it apart, regroups its tracks, and reports what that changes."""

import math
from collections import defaultdict
from collections.abc import Callable, Container

import numpy as np

from crosscam.matcher.association import numbering
from crosscam.matcher.association.evidence import Knowledge
from crosscam.matcher.association.gallery import Gallery, GalleryTrack
from crosscam.matcher.association.learning import Tables
from crosscam.matcher.association.regrouping import regroup
from crosscam.store.records import Reasons

LOOSE_TRACKS = 24
"""A revision takes apart an identity's latest tracks, up to this number."""
SUREST, SMALLEST_RIVAL = 0.999, 0.001


def revise(
    key: int, gallery: Gallery, tables: Tables, waiting: Container[int], new_identity: Callable[[], int]
) -> tuple[list[tuple[GalleryTrack, int | None]], list[tuple[GalleryTrack, Reasons | None]]]:
    """Revises the gallery's group with this key. Tracks whose serials are `waiting` for their turn are left alone.

    Returns the tracks that move, each with its new identity, and those whose reasons changed notably, with the reasons.
    """
    own = gallery.groups[key].slots
    finalised = gallery.column["finalised"][own]
    if finalised.any():
        own = own[np.argsort(~finalised, kind="stable")]
    if not (loose := min(LOOSE_TRACKS, len(own) - int(np.count_nonzero(finalised)))):
        return [], []
    live = gallery.tracks[own[-1]].record.live
    found = gallery.current_index().candidates(own, gallery.columns, tables.neighbours, live=live)
    keys = [key, *(each for each in found if -each not in waiting)]
    groups = [own, *(gallery.groups[each].slots for each in keys[1:])]
    slots, sizes = np.concatenate(groups), np.array([len(each) for each in groups])
    gallery.normalise(slots)
    knowledge = Knowledge(gallery.cohort, tables.scales, tables.timing)
    rows = regroup(slots, sizes, loose, gallery.columns, gallery.embeddings, knowledge)

    tracks, numbers = [gallery.tracks[slot] for slot in own.tolist()], dict(enumerate(keys))
    parts: dict[int, list[GalleryTrack]] = defaultdict(list)
    for track, label in zip(tracks, rows["label"].tolist(), strict=True):
        parts[label].append(track)
    moves: list[tuple[GalleryTrack, int | None]] = []
    if key < 0 or parts.keys() != {0}:
        joining = range(1, len(keys))
        heir = numbering.heir(parts, joining)
        for label, part in parts.items():
            joined = gallery.members(keys[label]) if label in joining else []
            number = numbering.surviving_number([*joined, *part] if label == heir else joined)
            if not number and numbering.identifiable([*joined, *part]):
                number = new_identity()
            moves += [(track, number) for track in (*joined, *part) if track.record.identity != number]
            numbers[label] = number or 0
    changed = rows["changed"].nonzero()[0].tolist()
    return moves, [(tracks[place], _reasons(rows[place], numbers, gallery.cameras)) for place in changed]


def _reasons(row: np.void, numbers: dict[int, int], cameras: list[str]) -> Reasons | None:
    probability, similarity, appearance, seconds, travel, rival_probability, label, camera, rival, _ = row.item()
    if math.isnan(probability) or not numbers[label]:
        return None
    reasons = Reasons(probability=round(min(probability, SUREST), 3))
    if not math.isnan(similarity):
        reasons.similarity, reasons.appearance_odds = round(max(-1, min(similarity, 1)), 2), _plain(appearance)
    if not math.isnan(seconds):
        reasons.travel_from, reasons.travel_seconds = cameras[camera], round(seconds, 1)
        reasons.travel_odds = _plain(travel)
    if rival_probability >= SMALLEST_RIVAL and numbers.get(rival, 0) > 0:
        reasons.runner_up, reasons.runner_up_probability = numbers[rival], round(rival_probability, 3)
    return reasons


def _plain(log_odds: float) -> float:
    return float(f"{math.exp(min(log_odds, 20)):.2g}")
