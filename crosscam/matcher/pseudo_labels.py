"""Pseudo-labels and timing evidence for adapting a model to stored tracks. Nothing here changes the store."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from crosscam.matcher.assembly import notes_of, weighted_mean
from crosscam.matcher.association.afresh import link_afresh
from crosscam.matcher.association.gallery import GalleryTrack
from crosscam.matcher.association.linker import Linker
from crosscam.matcher.association.timing import timing_odds
from crosscam.matcher.saved_state import restore_linker
from crosscam.messages import Crop
from crosscam.store.history import History
from crosscam.store.records import TrackRecord

BOLDNESS = 1.0
"""Added to every link's log-odds, because one person under two labels harms training more than it harms a history."""


def label(records: Sequence[TrackRecord], crops: Sequence[list[Crop]]) -> np.ndarray:
    """Links the tracks by the embeddings of these crops, and returns each track's label, or 0 if it has none."""
    vectors, weights = zip(*map(weighted_mean, crops), strict=True)
    copies = [replace(record, weight=weight) for record, weight in zip(records, weights, strict=True)]
    linker = Linker.empty(len(vectors[0]), boldness=BOLDNESS)
    linked = link_afresh(linker, [GalleryTrack(record, notes_of(record, [])) for record in copies], vectors)
    return np.array([track.record.identity or 0 for track in linked])


def timing_chances(history: History, records: Sequence[TrackRecord]) -> np.ndarray:
    """Returns the (n, n) probabilities that one track follows another, judged by the learned travel times alone."""
    linker = restore_linker(history, tracks=False)
    rows = linker.gallery.rows_for(records)
    first, second = np.indices((len(rows), len(rows))).reshape(2, -1)
    odds = np.exp(timing_odds(first, second, rows, linker.tables.timing)).reshape(len(rows), len(rows))
    return np.where(rows["timeline"][:, None] == rows["timeline"], odds / (1 + odds), 0)
