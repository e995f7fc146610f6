"""Chooses the identity numbers for the parts of a regrouped identity, changing as few as it can."""

from collections.abc import Container, Sequence

from crosscam.matcher.association.gallery import GalleryTrack

CLEAR_SECONDS = 1.4
POOR_SECONDS = 5.0
"""How long someone must be seen to count as a visitor, with a clear crop and without."""


def heir(parts: dict[int, list[GalleryTrack]], joining: Container[int]) -> int:
    """The label of the part that keeps the identity's number. `joining` has the labels of those that join another.

    That is the part with the finalised tracks, or else the largest that will have an identity.
    """

    def claim(label: int) -> tuple[bool, bool, int]:
        tracks = parts[label]
        return any(track.notes.finalised for track in tracks), label in joining or identifiable(tracks), len(tracks)

    return max(parts, key=claim)


def surviving_number(tracks: Sequence[GalleryTrack]) -> int | None:
    """The number that these tracks keep when merged: that of the finalised ones, or else the oldest."""
    numbered = [(not track.notes.finalised, track.record.identity) for track in tracks if track.record.identity]
    return min(numbered)[1] if numbered else None


def identifiable(tracks: Sequence[GalleryTrack]) -> bool:
    """Whether these tracks are enough to count as a new visitor."""
    weight = sum(track.record.weight for track in tracks)
    seconds = sum(track.record.end - track.record.start for track in tracks)
    given = any(track.record.name is not None for track in tracks)  # The user's own tracker vouches for it.
    return weight > 0 and (given or seconds >= (CLEAR_SECONDS if weight >= 1 else POOR_SECONDS))
