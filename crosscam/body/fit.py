"""From a crop to a posed body: keypoints, the network's guess, and a few Gauss-Newton steps."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crosscam.body.finder import MASK_HEIGHT, MASK_WIDTH, PersonFinder, Sighting
from crosscam.body.model import Body, mannequin
from crosscam.body.prior import CONFIDENT, pose_prior
from crosscam.body.projection import PARAMETER_COUNT, SHAPE, project_keypoints
from crosscam.body.skeleton import HIGHEST_ANGLES, KEYPOINTS, LOWEST_ANGLES, SHAPE_COUNT, place
from crosscam.body.synthetic import walking
from crosscam.engines.cache import Cache
from crosscam.engines.engine import CPU, Device
from crosscam.errors import InputError

FIT_VERSION = 1
"""Raise it when a crop would get another fit, so that cached ones are made again."""
FEWEST_KEYPOINTS = 3
STEPS = 4
KEYPOINT_SPREAD = 0.012
OUTLIER_DISTANCE = 0.04
"""Both in crop heights."""
FAINT = 0.3
"""Keypoints with less confidence do not pull at the body."""
STANDING_CAMERA = (np.log(0.55), 0.0, 0.0, -0.04)
"""Makes a person of average height fill the crop."""
LOWEST = np.concatenate([LOWEST_ANGLES, np.full(SHAPE_COUNT, -3), (-3, -0.4, -3, -3)])
HIGHEST = np.concatenate([HIGHEST_ANGLES, np.full(SHAPE_COUNT, 3), (2, 0.4, 3, 3)])

RECORD = np.dtype(
    [
        ("parameters", np.float32, PARAMETER_COUNT),
        ("keypoints", np.float32, (len(KEYPOINTS), 3)),
        ("aspect", np.float32),
        ("mask", np.uint8, MASK_HEIGHT * MASK_WIDTH // 8),
    ]
)
"""A fit in 1.4 KB. An array of these is a cache that `numpy.save` writes without a pickle."""


@dataclass(frozen=True, eq=False)
class Fit:
    parameters: np.ndarray
    """Angles, shape and camera, as `projection` lays them out."""
    sighting: Sighting

    @property
    def found(self) -> bool:
        """False when there were too few keypoints, and the body just stands in the crop facing the camera."""
        return _enough(self.sighting.keypoints)

    def to_record(self) -> np.ndarray:
        keypoints, mask, aspect = self.sighting
        return np.array((self.parameters, keypoints, aspect, np.packbits(mask)), RECORD)

    @classmethod
    def from_record(cls, record: np.ndarray) -> "Fit":
        mask = np.unpackbits(record["mask"]).reshape(MASK_HEIGHT, MASK_WIDTH).view(bool)
        sighting = Sighting(record["keypoints"].astype(np.float64), mask, float(record["aspect"]))
        return cls(record["parameters"].astype(np.float64), sighting)


class Fitter:
    """Fits one body model to crops. Any number of threads may call it."""

    def __init__(self, body: Body | None = None, cache: Cache | None = None, device: Device = CPU) -> None:
        self.body = body or mannequin()
        self._find, self._cache = PersonFinder(device), cache

    def fit(self, crop: np.ndarray) -> Fit:
        """A BGR crop of any size to a fit, which is always finite."""
        return self.fit_many([crop])[0]

    def fit_many(self, crops: Sequence[np.ndarray]) -> list[Fit]:
        """The same for one or more, which a GPU takes as a batch."""
        for crop in crops:
            if crop.ndim != 3 or crop.shape[2] != 3 or crop.dtype != np.uint8 or not crop.size:
                raise InputError(
                    f"a crop is (height, width, 3) uint8 and not empty, but this is {crop.shape} {crop.dtype}"
                )
        if self._cache is None:
            return self._fit(crops)
        name = f"fit-{FIT_VERSION}-{self.body.fingerprint}"
        records = (
            self._cache.recall(name, crop, lambda one: self._fit([one])[0].to_record(), RECORD) for crop in crops
        )
        return [Fit.from_record(record[0]) for record in records]

    def _fit(self, crops: Sequence[np.ndarray]) -> list[Fit]:
        return [Fit(fit_keypoints(self.body, sighting.keypoints), sighting) for sighting in self._find(crops)]


def fit_keypoints(body: Body, keypoints: np.ndarray, steps: int = STEPS) -> np.ndarray:
    """Keypoints (17, 3) in crop coordinates to parameters. What the keypoints leave open stays as guessed."""
    keypoints = np.where(np.isfinite(keypoints).all(axis=1, keepdims=True), keypoints, 0.0)
    if not _enough(keypoints):
        return np.concatenate([walking(0.0, stride=0.0), np.zeros(SHAPE_COUNT), STANDING_CAMERA])
    guess, spread = pose_prior()(keypoints)
    guess[SHAPE] = _shape_from_mannequin(body) @ guess[SHAPE]
    confidence = np.where(keypoints[:, 2] >= FAINT, keypoints[:, 2], 0)
    parameters = guess = guess.clip(LOWEST, HIGHEST)
    for _ in range(steps):
        projected, slopes = project_keypoints(parameters, body.landmarks, body.to_t_pose)
        misses = keypoints[:, :2] - projected
        # Cauchy's weights, so that one wrong keypoint cannot drag a limb after it.
        trust = confidence / KEYPOINT_SPREAD / np.sqrt(1 + (misses**2).sum(axis=1) / OUTLIER_DISTANCE**2)
        design = (slopes * spread * trust[:, None, None]).reshape(-1, PARAMETER_COUNT)
        target = ((misses + slopes @ (parameters - guess)) * trust[:, None]).ravel()
        # The ridge solution in its dual form, since there are fewer coordinates than parameters.
        pull = np.linalg.solve(design @ design.T + np.eye(len(design)), target)
        parameters = (guess + spread * (pull @ design)).clip(LOWEST, HIGHEST)
    return parameters


def reprojection_errors(body: Body, fit: Fit) -> np.ndarray:
    """For each confident keypoint, how far the body's own is from it, as (x, y) fractions of the crop."""
    keypoints, _, aspect = fit.sighting
    misses = project_keypoints(fit.parameters, body.landmarks, body.to_t_pose)[0] - keypoints[:, :2]
    return misses[keypoints[:, 2] >= CONFIDENT] / (aspect, 1)


def _enough(keypoints: np.ndarray) -> bool:
    return bool((keypoints[:, 2] >= CONFIDENT).sum() >= FEWEST_KEYPOINTS)


@functools.lru_cache(4)
def _shape_from_mannequin(body: Body) -> np.ndarray:
    """The network speaks of the mannequin's shape. This (10, 10) gives another body the same proportions."""
    if body is mannequin():
        return np.eye(SHAPE_COUNT)
    theirs, ours = (
        place(each.to_t_pose, each.landmarks)[..., 1:].reshape(-1, SHAPE_COUNT) for each in (body, mannequin())
    )
    return np.linalg.solve(theirs.T @ theirs + 1e-4 * np.eye(SHAPE_COUNT), theirs.T @ ours)
