"""Finds the reasons that describe a sighting which their identity no longer has.

Reasons say in which camera the nearest earlier sighting was, and when. So they give away one that has been erased.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from crosscam.store.records import TrackRecord

GAP_TOLERANCE_SECONDS = 1.0
"""A stored gap is rounded, and may be from shortly before one of the two tracks ended."""


def without_basis(own: Sequence[TrackRecord]) -> list[TrackRecord]:
    """Given all tracks of one identity, returns those that are linked to none of the others."""
    cameras = Counter(track.camera for track in own)

    def has_basis(track: TrackRecord) -> bool:
        if track.travel_from is not None:
            return cameras[track.travel_from] > (track.camera == track.travel_from)
        # A relink takes the tracks in order of time, and the matcher in order of serial.
        return any(
            each.serial < track.serial or (each.timeline, each.start) < (track.timeline, track.start) for each in own
        )

    return [track for track in own if track.probability is not None and not has_basis(track)]


def describing(erased: Iterable[TrackRecord], tracks: Iterable[TrackRecord]) -> list[TrackRecord]:
    """Returns the tracks whose reasons name the camera and the time of an erased one."""
    places = defaultdict(list)
    for each in erased:
        places[each.camera, each.timeline].append(each)

    def describes(track: TrackRecord, other: TrackRecord) -> bool:
        gap = max(track.start - other.end, 0.0) - max(other.start - track.end, 0.0)
        return abs(gap - (track.travel_seconds or 0)) <= GAP_TOLERANCE_SECONDS

    return [
        track
        for track in tracks
        if track.travel_from and any(describes(track, each) for each in places[track.travel_from, track.timeline])
    ]
