"""Chooses when and where to look, by the frames' times and content alone, so that every run chooses the same."""

import math
from collections import deque
from concurrent.futures import Future
from typing import NamedTuple

import cv2
import numpy as np

from crosscam.detect import regions
from crosscam.detect.detections import Look, look_at
from crosscam.engines.engine import compute_pool
from crosscam.media import boxes
from crosscam.media.decoding import Frame
from crosscam.runtime.detector import Detector

LOOKS_PER_SECOND = 5
WHOLE_LOOK_SECONDS = 8.0
"""Windows miss whoever stands still unnoticed, or is far smaller than the people beside them."""
LOOKS_UNDER_WAY = 2
"""A look is planned from the result of the one this far back, so that as many can run at once."""
THUMBNAIL_SIDE = 160
CHANGED_LEVELS = 14
CHANGED_PIXELS = 3
JOINED_PIXELS = np.ones((3, 3), np.uint8)
CROWDED_OVERLAP, CROWDED_SECONDS = 0.2, 3.0
"""After someone has shared so much of their box with others, one of them may be hidden for so long."""
CALM_LOOKS, CALM_OVERLAP = 4, 0.75
CALM_SHARE = 0.5
"""Of the usual looks."""


class _Taken(NamedTuple):
    thumbnail: np.ndarray
    look: Future[Look]


class Sampler:
    def __init__(self, detector: Detector) -> None:
        self.looks_per_second: float = LOOKS_PER_SECOND
        self._detector = detector
        self.reset()

    def reset(self) -> None:
        """The next frame gets a look at all of it, and nothing before it counts."""
        self._taken: deque[_Taken] = deque(maxlen=LOOKS_UNDER_WAY)
        self._people: deque[np.ndarray] = deque(maxlen=CALM_LOOKS)
        self._due = self._whole_due = self._crowded_until = -math.inf

    def look(self, frame: Frame) -> Future[Look] | None:
        """None for most frames. Where nothing has changed, the last look again."""
        if frame.repeats or frame.time < self._due:
            return None
        thumbnail = frame.thumbnail(THUMBNAIL_SIDE)
        if self._taken and self._taken[-1].thumbnail.shape != thumbnail.shape:
            self.reset()
        sheets = self._lay_out(frame, thumbnail) if self._taken else None
        if sheets == []:
            self._people.clear()  # So that whatever ends the stillness gets the full rate.
        else:
            self._taken.append(_Taken(thumbnail, compute_pool().submit(look_at, frame, self._detector, sheets)))
        if sheets is None:
            self._whole_due = frame.time + WHOLE_LOOK_SECONDS
        self._due = frame.time + 0.95 / self.looks_per_second / (CALM_SHARE if self._is_calm() else 1)
        return self._taken[-1].look

    def _lay_out(self, frame: Frame, thumbnail: np.ndarray) -> list[regions.Sheet] | None:
        """No sheets if there is nothing new to see, and None for the whole frame."""
        # Against the frames that were looked at, so that slow movement adds up.
        changed = [cv2.absdiff(thumbnail, each.thumbnail) > CHANGED_LEVELS for each in self._taken]
        if np.count_nonzero(changed[-1]) < CHANGED_PIXELS:
            return []
        earlier = self._taken[0].look.result()
        people = earlier.boxes * frame.height
        self._people.append(people)
        if (boxes.intersections(people, people).sum(axis=1) > (1 + CROWDED_OVERLAP) * boxes.areas(people)).any():
            self._crowded_until = frame.time + CROWDED_SECONDS
        if frame.time >= self._whole_due:
            return None
        changes = _boxes_around(np.any(changed, axis=0), frame.size)
        return regions.lay_out(frame.size, people, changes, self._detector, crowded=frame.time < self._crowded_until)

    def _is_calm(self) -> bool:
        """The picture keeps changing, as with leaves or rain, but nobody has come, gone or moved."""
        return len(self._people) == CALM_LOOKS and all(
            len(people) == len(self._people[0])
            and (boxes.overlaps(people, self._people[0]) > CALM_OVERLAP).any(axis=1).all()
            for people in self._people
        )


def _boxes_around(changed: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The patches of a thumbnail that changed, as boxes in the frame's pixels."""
    count, labels, patches, _ = cv2.connectedComponentsWithStats(cv2.dilate(changed.view(np.uint8), JOINED_PIXELS))
    patches = patches[1:][np.bincount(labels[changed], minlength=count)[1:] >= CHANGED_PIXELS]
    scale = np.tile(np.divide(size, changed.shape)[::-1], 2)
    return np.hstack([patches[:, :2], patches[:, :2] + patches[:, 2:4]]) * scale
