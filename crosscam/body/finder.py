"""Finds the keypoints and the mask of the person whom a crop shows."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from crosscam.body.prior import CONFIDENT
from crosscam.body.skeleton import KEYPOINTS
from crosscam.engines.engine import CPU, Device, Engine
from crosscam.media.pictures import PADDING_GREY
from crosscam.models import weights
from crosscam.models.catalogue import CATALOGUE, KEYPOINT_MODEL, MASK_MODEL, ModelCard

CANVAS_HEIGHT, CANVAS_WIDTH = 192, 96
FILL = 0.9
"""The share of the input's height that a crop fills. Both networks find a person better with a margin around them."""
MASK_HEIGHT, MASK_WIDTH = 128, 64
PERSON, BACKPACK = 0, 24
"""COCO's classes."""
TRUNK = [index for index, name in enumerate(KEYPOINTS) if name.endswith(("ear", "shoulder", "hip"))]
CENTRE_SPREAD = 0.15
"""The typical distance, in crop widths, from the middle of a crop to the torso of the person whom it shows."""
LEAST_KEYPOINTS_HELD = 0.25
RESIZED_SHAPES = ((128, 64), (256, 128))
PEDESTRIAN_ASPECT = 0.41
"""The usual width to height of a pedestrian's box, which data sets stretch to `RESIZED_SHAPES`."""
LOWEST_SCORE = 0.05
SAME_THING_IOU = 0.6
MASK_MARGIN = 1.0
"""The lowest logit inside a mask. It is above zero to keep the mask's blurred rim, which spills onto occluders, out."""


class Observation(NamedTuple):
    """What the keypoint and mask networks found of the person in a crop."""

    keypoints: np.ndarray
    """(17, 3): x and y in crop coordinates, and confidence. All zero when nobody was found."""
    mask: np.ndarray
    """(128, 64) bool, stretched over the whole crop: the person's own pixels."""
    aspect: float
    """The crop's width in crop coordinates."""


def true_aspect(crop: np.ndarray) -> float:
    """Returns the crop's ratio of width to height as the camera saw it, before any stretching by a data set."""
    return PEDESTRIAN_ASPECT if crop.shape[:2] in RESIZED_SHAPES else crop.shape[1] / crop.shape[0]


def body_engine(card: ModelCard, device: Device) -> Engine:
    return Engine(weights.graph(card), card.pixels, CANVAS_HEIGHT, CANVAS_WIDTH, device, card.task)


class PersonFinder:
    """Runs the keypoint and mask networks on crops, and returns an `Observation` of each. Threads may share one."""

    def __init__(self, device: Device = CPU) -> None:
        self._keypoints, self._masks = (body_engine(CATALOGUE[name], device) for name in (KEYPOINT_MODEL, MASK_MODEL))

    def __call__(self, crops: Sequence[np.ndarray]) -> list[Observation]:
        aspects = list(map(true_aspect, crops))
        canvases, corners, sizes = zip(*map(_on_canvas, crops, aspects), strict=True)
        poses, masks = self._keypoints.many(canvases), self._masks.many(canvases)
        return list(map(_observation, poses, masks, corners, sizes, aspects))


def _observation(
    poses: list[np.ndarray], masks: list[np.ndarray], corner: np.ndarray, size: np.ndarray, aspect: float
) -> Observation:
    """Combines the two networks' outputs for one crop. Positions are fractions of the crop until the last step."""
    keypoints = _own_keypoints(_distinct(poses[0], PERSON, corner, size), corner, size)
    anchors, bases = masks
    people, backpacks = (_distinct(anchors, kind, corner, size) for kind in (PERSON, BACKPACK))
    mask = _own_mask(people, backpacks, functools.partial(_mask_logits, bases, corner, size), keypoints)
    if mask.any():
        keypoints[:, 2] *= _trust(mask, keypoints)
    keypoints[:, :2] = (keypoints[:, :2] - 0.5) * (aspect, 1) * (keypoints[:, 2:] > 0)
    return Observation(keypoints, mask, aspect)


def _on_canvas(crop: np.ndarray, aspect: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pads a crop to the networks' input size. Returns that picture, and the crop's corner and size in it as (x, y)."""
    height = min(FILL * CANVAS_HEIGHT, CANVAS_WIDTH / aspect)
    width, height = max(1, round(height * aspect)), max(1, round(height))
    left, top = (CANVAS_WIDTH - width) // 2, (CANVAS_HEIGHT - height) // 2
    canvas = np.full((CANVAS_HEIGHT, CANVAS_WIDTH, 3), PADDING_GREY, np.uint8)
    method = cv2.INTER_AREA if len(crop) > 1.5 * height else cv2.INTER_LINEAR
    canvas[top : top + height, left : left + width] = cv2.resize(crop, (width, height), interpolation=method)
    return canvas, np.array([left, top]), np.array([width, height])


def _distinct(anchors: np.ndarray, kind: int, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Reduces a YOLO head's (values, anchors) to one row per object of a class, averaged over that object's anchors.

    A row begins with the box, as fractions of the crop, and the score.
    """
    rows = anchors[:, anchors[4 + kind] > LOWEST_SCORE].T
    rows[:, :4] = (rows[:, :4] - np.tile(corner, 2)) / np.tile(size, 2)
    rows[:, 4] = rows[:, 4 + kind]
    things = []
    while len(rows):
        best = rows[rows[:, 4].argmax()]
        overlap = (np.minimum(rows[:, 2:4], best[2:4]) - np.maximum(rows[:, :2], best[:2])).clip(0).prod(axis=1)
        union = (rows[:, 2:4] - rows[:, :2]).prod(axis=1) + (best[2:4] - best[:2]).prod() - overlap
        same = (overlap > SAME_THING_IOU * union) | (rows[:, 4] == best[4])
        votes = rows[same, 4] ** 4
        things.append(votes @ rows[same] / votes.sum())
        rows = rows[~same]
    return np.array(things).reshape(-1, len(anchors))


def _prominence(people: np.ndarray) -> np.ndarray:
    boxes = people[:, :4].clip(0, 1)
    return np.sqrt(people[:, 4]) * (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def _own_keypoints(people: np.ndarray, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Returns the keypoints of the person who best fills the crop with their torso in its middle."""
    if not len(people):
        return np.zeros((len(KEYPOINTS), 3))
    found = people[:, 5:].reshape(-1, len(KEYPOINTS), 3).astype(np.float64)
    found[..., :2] = (found[..., :2] - corner) / size
    off_centre = np.average(found[:, TRUNK, 0], axis=1, weights=found[:, TRUNK, 2] + 0.01) - 0.5
    own = found[(_prominence(people) * np.exp(-((off_centre / CENTRE_SPREAD) ** 2))).argmax()]
    own[:, 2] *= (np.abs(own[:, :2] - 0.5) < 0.55).all(axis=1)
    return own


def _mask_logits(bases: np.ndarray, corner: np.ndarray, size: np.ndarray, things: np.ndarray) -> np.ndarray:
    """Returns each object's mask as logits (objects, 128, 64) over the crop, which are positive on the object."""
    coarse = np.tensordot(things[:, -len(bases) :], bases, 1)
    step = size / (MASK_WIDTH, MASK_HEIGHT)
    shrink = bases.shape[1] / CANVAS_HEIGHT
    to_coarse = np.column_stack([np.diag(step * shrink), (corner + step / 2) * shrink - 0.5])
    logits = np.full((len(things), MASK_HEIGHT, MASK_WIDTH), -np.inf, np.float32)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for thing, small, large in zip(things, coarse, logits, strict=True):
        whole = cv2.warpAffine(small, to_coarse, large.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
        # A mask means nothing outside its box.
        (left, top), (right, bottom) = (thing[:4].reshape(2, 2) * large.shape[::-1]).round().clip(0).astype(int)
        large[top:bottom, left:right] = whole[top:bottom, left:right]
    return logits


def _mask_pixels(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns, rows = (keypoints[:, :2] * (MASK_WIDTH, MASK_HEIGHT)).astype(int).T
    return rows.clip(0, MASK_HEIGHT - 1), columns.clip(0, MASK_WIDTH - 1)


def _own_mask(
    people: np.ndarray, backpacks: np.ndarray, logits_of: Callable[[np.ndarray], np.ndarray], keypoints: np.ndarray
) -> np.ndarray:
    """Returns the mask that lies under the keypoints, plus that person's backpack, minus other people's pixels."""
    logits = logits_of(people)
    sure = keypoints[keypoints[:, 2] >= CONFIDENT]
    held = (logits[:, *_mask_pixels(sure)] > 0).mean(axis=1) if len(sure) else np.ones(len(people))
    others = held < LEAST_KEYPOINTS_HELD
    if others.all():
        return np.zeros((MASK_HEIGHT, MASK_WIDTH), bool)
    own = (~others * held * np.sqrt(_prominence(people))).argmax()
    centres = (backpacks[:, :2] + backpacks[:, 2:4]) / 2
    worn = backpacks[((centres > people[own, :2]) & (centres < people[own, 2:4])).all(axis=1)]
    return np.vstack([logits[[own]], logits_of(worn)]).max(axis=0) > logits[others].max(axis=0, initial=MASK_MARGIN)


def _trust(mask: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
    """Returns each keypoint's weight. Those outside the mask count for less, as they are guesses at hidden joints."""
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)[_mask_pixels(keypoints)]
    return np.interp(distance, (3, 8), (1, 0.2))
