"""Finds in Milvus the identities that are no longer in memory, so that someone back after hours is recognised."""

from collections import defaultdict

import numpy as np

from crosscam.matcher.calibration import reliability
from crosscam.matcher.linker import Linker
from crosscam.matcher.long_term import LongTermGallery
from crosscam.matcher.memory import Track
from crosscam.store.history import History

NEAREST_TRACKS = 5
RECALLED_TRACKS = 8
WORTH_RECALLING = 2.0
"""Log-odds by appearance alone. The next revision weighs a recalled identity like any other."""


def newcomers(linker: Linker) -> list[list[Track]]:
    """The identities that are new in the window, and have twice the crops that they had when last looked for."""
    if not linker.counters.forgotten_up_to:
        return []
    groups = defaultdict(list)
    for track in linker.unsettled():
        if track.record.identity and track.vector is not None:
            groups[track.record.identity].append(track)
    settled = {track.record.identity for track in linker.memory.tracks if track.settled}
    return [
        tracks
        for identity, tracks in groups.items()
        if identity not in settled and _weight(tracks) >= 2 * max(track.searched_with for track in tracks)
    ]


def recall(linker: Linker, groups: list[list[Track]], history: History, long_term: LongTermGallery) -> None:
    """Brings back into memory the old identities that these groups resemble. All changes must be committed."""
    memory = linker.memory
    queries = np.array(
        [np.mean([track.vector for track in tracks if track.vector is not None], axis=0) for tracks in groups]
    )
    hits = long_term.search(queries, NEAREST_TRACKS, linker.counters.forgotten_up_to).result()
    old = sorted({track for found in hits for track in found if not memory.get(track)})
    records = {record.id: record for record in history.tracks(old) if record.identity}
    vectors, wanted = long_term.vectors(list(records)).result(), set()
    for tracks, found in zip(groups, hits, strict=True):
        weights = reliability(np.array([track.record.weight for track in tracks]))
        look = np.sqrt(weights) @ memory.looks[[memory.slot(track) for track in tracks]] / weights.sum()
        for record, vector in ((records[track], vectors[track]) for track in found if track in vectors):
            weight = reliability(np.array(record.weight))
            similarity = (
                look @ memory.appearance.looks(vector - memory.appearance.bias(record.camera)) / np.sqrt(weight)
            )
            if linker.learned.calibration.log_odds(similarity, weights.sum(), weight) > WORTH_RECALLING:
                wanted.add(record.identity or 0)
        for track in tracks:
            track.searched_with = _weight(tracks)
            linker.note(track)
    recalled = [
        record
        for identity in sorted(wanted - memory.members.keys())
        for record in history.tracks_of(identity, RECALLED_TRACKS)
    ]
    vectors = long_term.vectors([record.id for record in recalled]).result()
    for record in recalled:
        if record.id in vectors:
            linker.settle(
                Track(record, linker.counters.last_serial, record.end, vector=vectors[record.id], recalled=True)
            )


def _weight(tracks: list[Track]) -> float:
    return sum(track.record.weight for track in tracks)
