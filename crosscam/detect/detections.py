"""Runs the detector on a frame, and rates how well each person shows."""

from dataclasses import dataclass

import cv2
import numpy as np

from crosscam.detect.regions import Mosaic, detect_in_mosaics
from crosscam.media import boxes
from crosscam.media.decoding import Frame
from crosscam.media.pictures import cut
from crosscam.runtime.detector import Detector

COLOUR_GRID = (2, 6)
SURE_SCORE = 0.4


@dataclass(frozen=True)
class Detections:
    """The people that the detector found in one frame. Each array but the picture has a row for each person."""

    picture: np.ndarray
    boxes: np.ndarray
    """(people, 4), in units of the frame's height, so that a change of resolution does not move them."""
    scores: np.ndarray
    colours: np.ndarray
    """(people, values): a coarse Lab picture of each person, which is enough to tell neighbours apart."""
    occlusion: np.ndarray
    """The share of each box that other people cover. Those who stand clearly behind it count for less."""
    quality: np.ndarray
    """How useful each person's crop would be for an embedding, from 0 to 1."""


def detect_people(frame: Frame, detector: Detector, mosaics: list[Mosaic] | None) -> Detections:
    """Detects within the mosaics' regions of interest, or in the whole frame if there are no mosaics."""
    picture = frame.picture()
    found = detect_in_mosaics(picture, mosaics, detector) if mosaics else detector.detect(picture)
    pixels, scores = found[:, :4].astype(float), found[:, 4].astype(float)
    height, width = picture.shape[:2]
    sizes = pixels[:, 2:] - pixels[:, :2]

    covered = boxes.intersections(pixels, pixels) / boxes.areas(pixels)[:, None]
    behind = pixels[None, :, 3] < (pixels[:, 3] - 0.05 * sizes[:, 1])[:, None]
    covered *= np.where(behind, 0.3, 1) * (scores >= SURE_SCORE) * (1 - np.eye(len(found)))
    occlusion = covered.sum(axis=1).clip(0, 1)

    at_side = (pixels[:, 0] < 0.005 * width) | (pixels[:, 2] > 0.995 * width)
    upright = (sizes[:, 1] / sizes[:, 0] / 1.8).clip(0, 1)
    large = (sizes[:, 1] / 48).clip(0, 1)
    quality = (scores / 0.7).clip(0, 1) * (1 - 1.5 * occlusion).clip(0) * np.where(at_side, 0.5, 1) * upright * large

    colours = np.array([_colours(picture, box) for box in pixels]).reshape(len(found), 3 * np.prod(COLOUR_GRID))
    return Detections(picture, pixels / height, scores, colours, occlusion, quality)


def _colours(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    margin = (box[2:] - box[:2]) * (0.25, 0.1)
    body = cut(picture, np.concatenate([box[:2] + margin, box[2:] - margin]))
    sparse = body[:: max(1, len(body) // 48), :: max(1, len(body) // 48)]
    return cv2.cvtColor(cv2.resize(sparse, COLOUR_GRID, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2Lab).ravel() / 255
