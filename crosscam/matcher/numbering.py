"""Gives groups of tracks their identity numbers, changing as few as it can."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from crosscam.matcher.memory import Track

ENOUGH_WEIGHT = 1.0
ENOUGH_SECONDS = 5.0
"""A group is a visitor if it has a clear crop, or a poor one and stays this long."""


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
    visitors = [label for label, own in members.items() if label not in numbers and _identifiable(own)]
    # Each number follows most of its tracks. Where several meet, the oldest stays.
    for identity in sorted(shares.keys() - set(numbers.values())):
        label = shares[identity].most_common(1)[0][0]
        if label in visitors:
            numbers.setdefault(label, identity)
    for label in visitors:
        if label not in numbers:
            numbers[label] = new_number()
    return numbers


def _identifiable(tracks: list[Track]) -> bool:
    weight = sum(track.record.weight for track in tracks)
    seconds = sum(track.record.end - track.record.start for track in tracks)
    # Once announced, a visitor stays one: a number that was given out must keep resolving.
    announced = any(track.record.identity for track in tracks)
    return weight >= ENOUGH_WEIGHT or (weight > 0 and (seconds >= ENOUGH_SECONDS or announced))
