"""Chooses the frames and regions to detect in. It goes by their times and content alone, so every run agrees."""

import math
from collections import deque
from concurrent.futures import Future

import cv2
import numpy as np

from crosscam.detect import regions
from crosscam.detect.detections import Detections, detect_people
from crosscam.engines.engine import compute_pool
from crosscam.media import boxes
from crosscam.media.decoding import Frame
from crosscam.runtime.detector import Detector

SAMPLES_PER_SECOND = 5
WHOLE_FRAME_SECONDS = 8.0
"""The whole frame is sampled this often, since regions miss people who stand still or are far smaller than others."""
SAMPLES_UNDER_WAY = 2
"""A sample is planned from the detections of the one this far back, so that this many can run at once."""
THUMBNAIL_SIDE = 160
CHANGED_LEVELS = 14
CHANGED_PIXELS = 3
JOINED_PIXELS = np.ones((3, 3), np.uint8)
CROWDED_OVERLAP, CROWDED_SECONDS = 0.2, 3.0
"""Once others overlap this share of someone's box, the view counts as crowded for this long."""
CALM_SAMPLES, CALM_OVERLAP = 4, 0.75
CALM_RATE_SHARE = 0.5


class Sampler:
    """Starts the detector on a few of one camera's frames. Lowering `rate_share` samples fewer of them."""

    def __init__(self, detector: Detector) -> None:
        self.rate_share = 1.0
        self._detector = detector
        self.reset()

    def reset(self) -> None:
        """Discards what is known of earlier frames, so that the next one is sampled whole."""
        self._thumbnails: deque[np.ndarray] = deque(maxlen=SAMPLES_UNDER_WAY)
        self._detections: deque[Future[Detections]] = deque(maxlen=SAMPLES_UNDER_WAY)
        self._people: deque[np.ndarray] = deque(maxlen=CALM_SAMPLES)
        self._due = self._whole_due = self._crowded_until = -math.inf

    def sample(self, frame: Frame) -> Future[Detections] | None:
        """The frame's detections, or None if it is not sampled. If nothing has changed, they are the last ones."""
        if frame.repeats or frame.time < self._due:
            return None
        thumbnail = frame.thumbnail(THUMBNAIL_SIDE)
        if self._thumbnails and self._thumbnails[-1].shape != thumbnail.shape:
            self.reset()
        mosaics = self._lay_out(frame, thumbnail) if self._thumbnails else None
        if mosaics == []:
            self._people.clear()  # So that whatever ends the stillness gets the full rate.
        else:
            self._thumbnails.append(thumbnail)
            self._detections.append(compute_pool().submit(detect_people, frame, self._detector, mosaics))
        if mosaics is None:
            self._whole_due = frame.time + WHOLE_FRAME_SECONDS
        rate = self.rate_share * SAMPLES_PER_SECOND
        self._due = frame.time + 0.95 / rate / (CALM_RATE_SHARE if self._is_calm() else 1)
        return self._detections[-1]

    def _lay_out(self, frame: Frame, thumbnail: np.ndarray) -> list[regions.Mosaic] | None:
        """The mosaics to detect in. An empty list means that nothing has changed, and None means the whole frame."""
        # It compares with the sampled frames, not with the previous frame, so that slow movement adds up.
        changed = [cv2.absdiff(thumbnail, each) > CHANGED_LEVELS for each in self._thumbnails]
        if np.count_nonzero(changed[-1]) < CHANGED_PIXELS:
            return []
        people = self._detections[0].result().boxes * frame.height
        self._people.append(people)
        if (boxes.intersections(people, people).sum(axis=1) > (1 + CROWDED_OVERLAP) * boxes.areas(people)).any():
            self._crowded_until = frame.time + CROWDED_SECONDS
        if frame.time >= self._whole_due:
            return None
        changes = _boxes_around(np.any(changed, axis=0), frame.size)
        return regions.lay_out(frame.size, people, changes, self._detector, crowded=frame.time < self._crowded_until)

    def _is_calm(self) -> bool:
        """Whether nobody has come, gone or moved although the picture keeps changing, as with leaves or rain."""
        return len(self._people) == CALM_SAMPLES and all(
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
