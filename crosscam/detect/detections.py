"""One look at a frame: who is in it, and how well each of them shows."""

from dataclasses import dataclass

import cv2
import numpy as np

from crosscam.detect.regions import Sheet, detect_in
from crosscam.media import boxes
from crosscam.media.decoding import Frame
from crosscam.media.pictures import cut
from crosscam.runtime.detector import Detector

COLOUR_GRID = (2, 6)
SURE_SCORE = 0.4


@dataclass(frozen=True)
class Look:
    picture: np.ndarray
    boxes: np.ndarray
    """(people, 4), in heights of the frame, so that a change of resolution changes nothing."""
    scores: np.ndarray
    colours: np.ndarray
    """(people, cells): a coarse Lab picture of each person, enough to tell neighbours apart."""
    hidden: np.ndarray
    """The share of each box that someone not clearly behind it covers."""
    quality: np.ndarray
    """From 0 to 1: how much the crop is worth embedding."""


def look_at(frame: Frame, detector: Detector, sheets: list[Sheet] | None) -> Look:
    """Within the sheets' windows, or at all of the frame."""
    picture = frame.picture()
    found = detect_in(picture, sheets, detector) if sheets else detector.detect(picture)
    pixels, scores = found[:, :4].astype(float), found[:, 4].astype(float)
    height, width = picture.shape[:2]
    sizes = pixels[:, 2:] - pixels[:, :2]

    covered = boxes.intersections(pixels, pixels) / boxes.areas(pixels)[:, None]
    behind = pixels[None, :, 3] < (pixels[:, 3] - 0.05 * sizes[:, 1])[:, None]
    covered *= np.where(behind, 0.3, 1) * (scores >= SURE_SCORE) * (1 - np.eye(len(found)))
    hidden = covered.sum(axis=1).clip(0, 1)

    at_side = (pixels[:, 0] < 0.005 * width) | (pixels[:, 2] > 0.995 * width)
    upright = (sizes[:, 1] / sizes[:, 0] / 1.8).clip(0, 1)
    large = (sizes[:, 1] / 48).clip(0, 1)
    quality = (scores / 0.7).clip(0, 1) * (1 - 1.5 * hidden).clip(0) * np.where(at_side, 0.5, 1) * upright * large

    colours = np.array([_colours(picture, box) for box in pixels]).reshape(len(found), 3 * np.prod(COLOUR_GRID))
    return Look(picture, pixels / height, scores, colours, hidden, quality)


def _colours(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    margin = (box[2:] - box[:2]) * (0.25, 0.1)
    body = cut(picture, np.concatenate([box[:2] + margin, box[2:] - margin]))
    sparse = body[:: max(1, len(body) // 48), :: max(1, len(body) // 48)]
    return cv2.cvtColor(cv2.resize(sparse, COLOUR_GRID, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2Lab).ravel() / 255
