"""Packs a frame's regions of interest into small mosaics, so that the detector need not see the whole frame.

The detector's time grows with the number of pixels that it is given, and most of a frame is background.
"""

from typing import NamedTuple

import cv2
import numpy as np

from crosscam.media import boxes
from crosscam.media.pictures import PADDING_GREY
from crosscam.runtime.detector import Detector

MOSAIC_HEIGHT, MOSAIC_WIDTH = 192, 256
"""All mosaics have one size, because each size needs an engine of its own."""
GUTTER = 2
PERSON_PIXELS, FEWEST_PIXELS = 56, 44
"""A region is reduced until its smallest person is PERSON_PIXELS tall, or as far as FEWEST_PIXELS to fit a mosaic."""
ZOOMS = (1.0, 1.15, 1.3, 1.5, 1.75, 2.0)
"""Regions are enlarged by the greatest of these factors that needs no further mosaic."""
PERSON_MARGIN_HEIGHTS = np.array([0.15, 0.12])
CHANGE_MARGIN_PIXELS = 4
"""The margins (x, y) around a person, and around a change. The pixels are those of the reduced whole frame."""
WORTHWHILE_SHARE = 0.8
FEWEST_MOSAICS = 2
"""A frame that costs less than this many mosaics is detected whole, since its regions would be reduced too far."""


class Region(NamedTuple):
    """A region of interest: its `box` in the frame, and its `place` in the mosaic."""

    box: tuple[int, int, int, int]
    place: tuple[int, int, int, int]


Mosaic = list[Region]


def prepare_mosaics(size: tuple[int, int], detector: Detector) -> bool:
    """Builds the engine for mosaics if they save time on frames of this height and width. Returns whether they do."""
    mosaic = (MOSAIC_HEIGHT, MOSAIC_WIDTH)
    # On a GPU all pictures are padded to one size, so a mosaic costs as much as a whole frame.
    return _most_mosaics(size, detector) > 0 and detector.engine_for(*mosaic)[2] == mosaic


def _most_mosaics(size: tuple[int, int], detector: Detector) -> int:
    """The most mosaics that are clearly cheaper than the whole frame. This module's sizes hold for YOLO alone."""
    pixels = size[0] * size[1] * _whole_scale(size, detector) ** 2
    mosaics = int(WORTHWHILE_SHARE * pixels / (MOSAIC_HEIGHT * MOSAIC_WIDTH))
    return mosaics if mosaics >= FEWEST_MOSAICS and detector.card.format == "yolo" else 0


def _whole_scale(size: tuple[int, int], detector: Detector) -> float:
    return min(1.0, detector.card.pixels.width / max(size))


def lay_out(
    size: tuple[int, int], people: np.ndarray, changes: np.ndarray, detector: Detector, *, crowded: bool
) -> list[Mosaic] | None:
    """Mosaics of the regions around a frame's people and changes, or None if the whole frame costs hardly more.

    If `crowded`, no region gets less detail than the whole frame would, since half-hidden people need all of it.
    """
    whole, most = _whole_scale(size, detector), _most_mosaics(size, detector)
    if not most:
        return None
    heights = people[:, 3] - people[:, 1]
    around_changes = np.full((len(changes), 2), CHANGE_MARGIN_PIXELS / whole)
    margins = np.vstack([PERSON_MARGIN_HEIGHTS * heights[:, None], around_changes])
    areas = (np.vstack([people, changes]) + np.hstack([-margins, margins])).clip(0, np.tile(size[::-1], 2))
    areas, smallest = _merged(areas.round().astype(int), np.concatenate([heights, np.full(len(changes), np.inf)]))
    smallest[np.isinf(smallest) | crowded] = 1  # Where nobody is known, somebody of any size may be appearing.
    least, wanted = (np.minimum(whole, pixels / smallest) for pixels in (FEWEST_PIXELS, PERSON_PIXELS))
    largest = np.minimum(1, ((MOSAIC_WIDTH, MOSAIC_HEIGHT) / (areas[:, 2:] - areas[:, :2])).min(axis=1))
    if (largest < least).any():
        return None
    best = None
    for zoom in ZOOMS:
        mosaics = _packed(areas, np.minimum(largest, zoom * wanted))
        if len(mosaics) > most:
            break
        best, most = mosaics, len(mosaics)
    return None if best and not prepare_mosaics(size, detector) else best


def _merged(areas: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merges overlapping boxes until none overlap. Returns them, and the least of the `heights` within each."""
    keep = boxes.areas(areas) > 0
    areas, heights = areas[keep], heights[keep]
    while True:
        touching = boxes.intersections(areas, areas) > 0
        if touching.sum() == len(areas):
            return areas, heights
        leaders = touching.argmax(axis=1)
        groups = [leaders == leader for leader in np.unique(leaders)]
        heights = np.array([heights[group].min() for group in groups])
        areas = np.array([[*areas[group, :2].min(axis=0), *areas[group, 2:].max(axis=0)] for group in groups])


def _packed(areas: np.ndarray, scales: np.ndarray) -> list[Mosaic]:
    """Packs the scaled boxes into mosaics, the tallest first, each into the smallest free rectangle that holds it."""
    sizes = ((areas[:, 2:] - areas[:, :2]) * scales[:, None]).round().astype(int).clip(1).tolist()
    mosaics: list[Mosaic] = []
    free: list[tuple[int, int, int, int, int]] = []  # Mosaic, left, top, width and height.
    for (width, height), area in sorted(zip(sizes, areas.tolist(), strict=True), key=lambda each: -each[0][1]):
        if not any(width <= room[3] and height <= room[4] for room in free):
            free.append((len(mosaics), 0, 0, MOSAIC_WIDTH, MOSAIC_HEIGHT))
            mosaics.append([])
        room = min((room for room in free if width <= room[3] and height <= room[4]), key=lambda r: r[3] * r[4])
        free.remove(room)
        mosaic, left, top, room_width, room_height = room
        mosaics[mosaic].append(Region(tuple(area), (left, top, left + width, top + height)))
        across, down = width + GUTTER, height + GUTTER
        free.append((mosaic, left + across, top, room_width - across, height))
        free.append((mosaic, left, top + down, room_width, room_height - down))
    return mosaics


def detect_in_mosaics(picture: np.ndarray, mosaics: list[Mosaic], detector: Detector) -> np.ndarray:
    """Returns what `Detector.detect` does for the picture, but only within the mosaics' regions."""
    by_region = []
    for mosaic in mosaics:
        pixels = np.full((MOSAIC_HEIGHT, MOSAIC_WIDTH, 3), PADDING_GREY, np.uint8)
        for (left, top, right, bottom), (x, y, x_end, y_end) in mosaic:
            pixels[y:y_end, x:x_end] = cv2.resize(picture[top:bottom, left:right], (x_end - x, y_end - y))
        found = detector.detect(pixels)
        centres = boxes.centre_and_size(found[:, :4])[:, :2]
        for box, place in np.reshape(mosaic, (-1, 2, 2, 2)):
            own = found[((place[0] <= centres) & (centres < place[1])).all(axis=1)]
            shares = ((own[:, :4].reshape(-1, 2, 2) - place[0]) / (place[1] - place[0])).clip(0, 1)
            own[:, :4] = (box[0] + shares * (box[1] - box[0])).reshape(-1, 4)
            by_region.append(own[(own[:, 2:4] - own[:, :2] >= 2).all(axis=1)])
    found = np.vstack(by_region)
    return found[np.argsort(-found[:, 4], kind="stable")]
