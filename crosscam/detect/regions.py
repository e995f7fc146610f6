"""Shows the detector only the parts of a frame that matter, no larger than it needs them, packed side by side.

Its time grows with the pixels that it is given, and most of a frame is background.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from crosscam.media import boxes
from crosscam.media.pictures import PADDING_GREY
from crosscam.runtime.detector import Detector

SHEET_HEIGHT, SHEET_WIDTH = 192, 256
"""One size for all, because each size takes an engine of its own."""
GUTTER = 2
PERSON_PIXELS, FEWEST_PIXELS = 56, 44
"""A window is reduced until its smallest person is the first tall, or as far as the second to fit a sheet."""
ZOOMS = (1.0, 1.15, 1.3, 1.5, 1.75, 2.0)
"""Room that is left on the sheets goes to detail."""
MARGIN = np.array([0.15, 0.12])
"""Beside and above a person, in their heights."""
CHANGE_MARGIN = 4
"""Around a change, in pixels of the reduced whole frame."""
WORTHWHILE_SHARE = 0.8
FEWEST_SHEETS = 2
"""A frame that is worth fewer is cheap as it is, and would have to be reduced too far."""


@dataclass(frozen=True)
class Window:
    box: tuple[int, int, int, int]
    """In the frame."""
    place: tuple[int, int, int, int]
    """On its sheet."""


Sheet = list[Window]


def serve(size: tuple[int, int], detector: Detector) -> bool:
    """Whether windows can save this detector time on frames of this height and width. If so, it builds their engine."""
    sheet = (SHEET_HEIGHT, SHEET_WIDTH)
    # A GPU pads all pictures to one size.
    return _most_sheets(size, detector) > 0 and detector.engine_for(*sheet)[2] == sheet


def _most_sheets(size: tuple[int, int], detector: Detector) -> int:
    """So many are clearly cheaper than the whole frame. The sizes above hold for YOLO alone."""
    pixels = size[0] * size[1] * _whole_scale(size, detector) ** 2
    sheets = int(WORTHWHILE_SHARE * pixels / (SHEET_HEIGHT * SHEET_WIDTH))
    return sheets if sheets >= FEWEST_SHEETS and detector.card.format == "yolo" else 0


def _whole_scale(size: tuple[int, int], detector: Detector) -> float:
    return min(1.0, detector.card.pixels.width / max(size))


def lay_out(
    size: tuple[int, int], people: np.ndarray, changes: np.ndarray, detector: Detector, *, crowded: bool
) -> list[Sheet] | None:
    """Windows around these boxes of a frame, or None where the whole frame costs hardly more.

    In a crowd none has less detail than the whole frame would, since half-hidden people need it all.
    """
    whole, most = _whole_scale(size, detector), _most_sheets(size, detector)
    if not most:
        return None
    heights = people[:, 3] - people[:, 1]
    margins = np.vstack([MARGIN * heights[:, None], np.full((len(changes), 2), CHANGE_MARGIN / whole)])
    areas = (np.vstack([people, changes]) + np.hstack([-margins, margins])).clip(0, np.tile(size[::-1], 2))
    areas, smallest = _merged(areas.round().astype(int), np.concatenate([heights, np.full(len(changes), np.inf)]))
    smallest[np.isinf(smallest) | crowded] = 1  # Where nobody is known, somebody of any size may be appearing.
    least, wanted = (np.minimum(whole, pixels / smallest) for pixels in (FEWEST_PIXELS, PERSON_PIXELS))
    largest = np.minimum(1, ((SHEET_WIDTH, SHEET_HEIGHT) / (areas[:, 2:] - areas[:, :2])).min(axis=1))
    if (largest < least).any():
        return None
    best = None
    for zoom in ZOOMS:
        sheets = _packed(areas, np.minimum(largest, zoom * wanted))
        if len(sheets) > most:
            break
        best, most = sheets, len(sheets)
    return None if best and not serve(size, detector) else best


def _merged(areas: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes that do not overlap and that cover the given ones, each with the least height in it."""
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


def _packed(areas: np.ndarray, scales: np.ndarray) -> list[Sheet]:
    """The tallest first, each into the smallest free rectangle that holds it."""
    sizes = ((areas[:, 2:] - areas[:, :2]) * scales[:, None]).round().astype(int).clip(1).tolist()
    sheets: list[Sheet] = []
    free: list[tuple[int, int, int, int, int]] = []
    """Sheet, left, top, width and height."""
    for (width, height), area in sorted(zip(sizes, areas.tolist(), strict=True), key=lambda each: -each[0][1]):
        if not any(width <= room[3] and height <= room[4] for room in free):
            free.append((len(sheets), 0, 0, SHEET_WIDTH, SHEET_HEIGHT))
            sheets.append([])
        room = min((room for room in free if width <= room[3] and height <= room[4]), key=lambda r: r[3] * r[4])
        free.remove(room)
        sheet, left, top, room_width, room_height = room
        sheets[sheet].append(Window(tuple(area), (left, top, left + width, top + height)))
        across, down = width + GUTTER, height + GUTTER
        free += [
            (sheet, left + across, top, room_width - across, height),
            (sheet, left, top + down, room_width, room_height - down),
        ]
    return sheets


def detect_in(picture: np.ndarray, sheets: list[Sheet], detector: Detector) -> np.ndarray:
    """As `Detector.detect`, but only within the windows."""
    found = np.vstack([each for sheet in sheets for each in _detect_on(sheet, picture, detector)])
    found = found[(found[:, 2:4] - found[:, :2] >= 2).all(axis=1)]
    return found[np.argsort(-found[:, 4], kind="stable")]


def _detect_on(sheet: Sheet, picture: np.ndarray, detector: Detector) -> list[np.ndarray]:
    pixels = np.full((SHEET_HEIGHT, SHEET_WIDTH, 3), PADDING_GREY, np.uint8)
    for window in sheet:
        (left, top, right, bottom), (x, y, x_end, y_end) = window.box, window.place
        pixels[y:y_end, x:x_end] = cv2.resize(picture[top:bottom, left:right], (x_end - x, y_end - y))
    found = detector.detect(pixels)
    centres = boxes.centre_and_size(found[:, :4])[:, :2]
    by_window = []
    for window in sheet:
        box, place = np.reshape(window.box, (2, 2)), np.reshape(window.place, (2, 2))
        own = found[((place[0] <= centres) & (centres < place[1])).all(axis=1)]
        shares = ((own[:, :4].reshape(-1, 2, 2) - place[0]) / (place[1] - place[0])).clip(0, 1)
        own[:, :4] = (box[0] + shares * (box[1] - box[0])).reshape(-1, 4)
        by_window.append(own)
    return by_window
