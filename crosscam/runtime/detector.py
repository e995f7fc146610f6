"""The person detector."""

import functools
import math
import threading
from dataclasses import replace

import cv2
import numpy as np

from crosscam.engines.engine import CPU, Device, Engine
from crosscam.media.pictures import PADDING_GREY
from crosscam.models import weights
from crosscam.models.catalogue import DEFAULT_DETECTOR, detector_card

STRIDE = 32
LOWEST_SCORE = 0.1
SAME_BOX_IOU = 0.7


class Detector:
    """Finds people in pictures of any size, which it shrinks but never enlarges. Threads may share one."""

    def __init__(self, name: str | None = None, device: Device = CPU, *, lazy: bool = False) -> None:
        """Loads the named model. With `lazy`, that waits for the first picture, since some runs have none."""
        self.card, self._device = detector_card(name or DEFAULT_DETECTOR), device
        yolo, side = self.card.format == "yolo", self.card.pixels.width
        on_gpu = yolo and device.place
        self._graph = functools.cache(
            lambda: weights.graph(replace(self.card, format="yolo-float") if on_gpu else self.card)
        )
        # On a GPU, all cameras share one engine and its batches. Padding would shift DETR's boxes.
        self._stride = side if on_gpu else STRIDE if yolo else 1
        self._engines: dict[tuple[int, int], Engine] = {}
        self._compiling = threading.Lock()
        if not lazy:
            self._graph()
            if on_gpu:
                self.engine_for(side, side)

    def engine_for(self, height: int, width: int) -> tuple[Engine, float, tuple[int, int]]:
        """Returns the engine for pictures of this size, the scale to apply to them, and its input (height, width)."""
        scale = min(1.0, self.card.pixels.width / max(height, width))
        rows, columns = (math.ceil(max(1, int(side * scale)) / self._stride) * self._stride for side in (height, width))
        size = (rows, columns)
        with self._compiling:
            if size not in self._engines:
                self._engines[size] = Engine(self._graph(), self.card.pixels, *size, self._device, "detect")
        return self._engines[size], scale, size

    def detect(self, picture: np.ndarray) -> np.ndarray:
        """Returns the people in a BGR picture as (people, 5): left, top, right, bottom and score, best first."""
        height, width = picture.shape[:2]
        engine, scale, size = self.engine_for(height, width)
        small = cv2.resize(picture, (max(1, int(width * scale)), max(1, int(height * scale))))
        canvas = np.full((*size, 3), PADDING_GREY, np.uint8)
        canvas[: small.shape[0], : small.shape[1]] = small
        anchors = engine(canvas)
        found = anchors[:, anchors[4] > LOWEST_SCORE].T
        rectangles = np.hstack([found[:, :2], found[:, 2:4] - found[:, :2]])
        found = found[np.array(cv2.dnn.NMSBoxes(rectangles, found[:, 4], LOWEST_SCORE, SAME_BOX_IOU), int)]
        found[:, :4] = (found[:, :4] / scale).clip(0, [width, height, width, height])
        return found[(found[:, 2:4] - found[:, :2] >= 2).all(axis=1)]
