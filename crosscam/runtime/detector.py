"""Pictures to people's boxes."""

import math
import threading

import cv2
import numpy as np

from crosscam.runtime import weights
from crosscam.runtime.catalogue import DEFAULT_DETECTOR, detector_card
from crosscam.runtime.engine import Engine

STRIDE = 32
LOWEST_SCORE = 0.1
SAME_BOX_IOU = 0.7
PADDING_GREY = 114


class Detector:
    """Finds people in pictures of any size, and never enlarges one. Any number of threads may call it."""

    def __init__(self, name: str | None = None) -> None:
        self.card = detector_card(name or DEFAULT_DETECTOR)
        self._graph = weights.graph(self.card)
        self._engines: dict[tuple[int, int], Engine] = {}
        self._compiling = threading.Lock()

    def engine_for(self, height: int, width: int) -> tuple[Engine, float, tuple[int, int]]:
        """The engine for pictures of this size, their scale, and the engine's own (height, width)."""
        scale = min(1.0, self.card.pixels.width / max(height, width))
        stride = 1 if self.card.format == "detr" else STRIDE  # Padding shifts DETR's boxes.
        size = (
            math.ceil(max(1, int(height * scale)) / stride) * stride,
            math.ceil(max(1, int(width * scale)) / stride) * stride,
        )
        with self._compiling:
            if size not in self._engines:
                self._engines[size] = Engine(self._graph, self.card.pixels, *size)
        return self._engines[size], scale, size

    def detect(self, picture: np.ndarray) -> np.ndarray:
        """A BGR picture to (people, 5): left, top, right, bottom in its pixels, and score. Best first."""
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
