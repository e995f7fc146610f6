"""Gives groups of tracks their identity numbers, changing as few as it can."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from crosscam.matcher.memory import Track

CLEAR_SECONDS = 1.4
POOR_SECONDS = 5.0
"""How long someone must be seen to count as a visitor, with a clear crop and without."""


def number_groups(
    tracks: list[Track], labels: np.ndarray, anchors: np.ndarray, new_number: Callable[[], int]
) -> dict[int, int]:
    """Each group's identity. A group that is too poor to identify has none."""
    numbers = dict(enumerate(anchors[1:].tolist(), 1))
    members: dict[int, list[Track]] = defaultdict(list)
    shares: dict[int, Counter[int]] = defaultdict(Counter)
    for track, label in zip(tracks, labels.tolist(), strict=True):
        members[label].append(track)
        if track.record.identity:
            shares[track.record.identity][label] += 1
    # Each number follows most of its tracks. Where several meet, the oldest stays.
    for identity in sorted(shares.keys() - set(numbers.values())):
        numbers.setdefault(shares[identity].most_common(1)[0][0], identity)
    for label, own in members.items():
        if label not in numbers and _identifiable(own):
            numbers[label] = new_number()
    return numbers


def _identifiable(tracks: list[Track]) -> bool:
    """Whether a group is enough to count as a new visitor."""
    weight = sum(track.record.weight for track in tracks)
    seconds = sum(track.record.end - track.record.start for track in tracks)
    given = any(track.record.name is not None for track in tracks)  # The user's own tracker vouches for it.
    return weight > 0 and (given or seconds >= (CLEAR_SECONDS if weight >= 1 else POOR_SECONDS))
