"""Fits a posed body to a crop: it finds keypoints, guesses a pose from them, and refines it by Gauss-Newton steps."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crosscam.body.finder import MASK_HEIGHT, MASK_WIDTH, Observation, PersonFinder
from crosscam.body.model import Body, mannequin
from crosscam.body.prior import CONFIDENT, guess_parameters
from crosscam.body.projection import PARAMETER_COUNT, SHAPE, project_keypoints
from crosscam.body.skeleton import HIGHEST_ANGLES, KEYPOINTS, LOWEST_ANGLES, SHAPE_COUNT, place
from crosscam.body.synthetic import walking
from crosscam.engines.cache import Cache
from crosscam.engines.engine import CPU, Device
from crosscam.errors import InputError

FIT_VERSION = 1
"""Increase this whenever a crop would get a different fit, so that cached fits are computed again."""
FEWEST_KEYPOINTS = 3
STEPS = 4
KEYPOINT_SPREAD = 0.012
OUTLIER_DISTANCE = 0.04
"""This and `KEYPOINT_SPREAD` are fractions of the crop's height."""
FAINT = 0.3
"""Keypoints with less confidence than this are ignored by the refinement."""
STANDING_CAMERA = (np.log(0.55), 0.0, 0.0, -0.04)
"""The camera with which a standing person of average height fills the crop."""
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
"""A fit packed into 1.4 KB. `numpy.save` writes an array of these without a pickle."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A body's pose, shape and camera for one crop, with the keypoints and mask that they were fitted to.

    `Fitter.fit` returns one. It can be stored as a NumPy record, and drawing it again needs no weights:

    >>> Fit.from_record(Fitter().fit(crop).to_record()).found
    True
    """

    parameters: np.ndarray
    """The joint angles, shape and camera, at the slices that `projection` defines."""
    observation: Observation

    @property
    def found(self) -> bool:
        """Whether there were enough keypoints. If not, the body just stands in the crop, facing the camera."""
        return _enough(self.observation.keypoints)

    def to_record(self) -> np.ndarray:
        keypoints, mask, aspect = self.observation
        return np.array((self.parameters, keypoints, aspect, np.packbits(mask)), RECORD)

    @classmethod
    def from_record(cls, record: np.ndarray) -> "Fit":
        mask = np.unpackbits(record["mask"]).reshape(MASK_HEIGHT, MASK_WIDTH).view(bool)
        observation = Observation(record["keypoints"].astype(np.float64), mask, float(record["aspect"]))
        return cls(record["parameters"].astype(np.float64), observation)


class Fitter:
    """Fits a 3D body to crops of people. Any number of threads may share one.

    `body` is the mannequin by default, `cache` keeps fits on disk, and `device` runs the keypoint and mask networks.

    >>> Fitter().fit(crop).observation.keypoints.shape
    (17, 3)
    """

    def __init__(self, body: Body | None = None, cache: Cache | None = None, device: Device = CPU) -> None:
        self.body = body or mannequin()
        self._find, self._cache = PersonFinder(device), cache

    def fit(self, crop: np.ndarray) -> Fit:
        """Returns the fit for a BGR uint8 crop of any size. Its values are finite even if the crop shows nobody."""
        return self.fit_many([crop])[0]

    def fit_many(self, crops: Sequence[np.ndarray]) -> list[Fit]:
        """Fits one or more crops. A GPU takes them as one batch."""
        for crop in crops:
            if crop.ndim != 3 or crop.shape[2] != 3 or crop.dtype != np.uint8 or not crop.size:
                raise InputError(f"a crop is a non-empty (height, width, 3) uint8 array, not {crop.shape} {crop.dtype}")
        if self._cache is None:
            return self._fit(crops)
        name = f"fit-{FIT_VERSION}-{self.body.fingerprint}"
        records = (self._cache.get(name, crop, lambda one: self._fit([one])[0].to_record(), RECORD) for crop in crops)
        return [Fit.from_record(record[0]) for record in records]

    def _fit(self, crops: Sequence[np.ndarray]) -> list[Fit]:
        return [Fit(fit_keypoints(self.body, observation.keypoints), observation) for observation in self._find(crops)]


def fit_keypoints(body: Body, keypoints: np.ndarray, steps: int = STEPS) -> np.ndarray:
    """Returns the parameters that fit keypoints (17, 3). What they do not determine keeps the prior's guess."""
    keypoints = np.where(np.isfinite(keypoints).all(axis=1, keepdims=True), keypoints, 0.0)
    if not _enough(keypoints):
        return np.concatenate([walking(0.0, stride=0.0), np.zeros(SHAPE_COUNT), STANDING_CAMERA])
    guess, spread = guess_parameters(keypoints)
    guess[SHAPE] = _shape_from_mannequin(body) @ guess[SHAPE]
    confidence = np.where(keypoints[:, 2] >= FAINT, keypoints[:, 2], 0)
    parameters = guess = guess.clip(LOWEST, HIGHEST)
    for _ in range(steps):
        projected, slopes = project_keypoints(parameters, body.landmarks, body.to_t_pose)
        misses = keypoints[:, :2] - projected
        # Cauchy weights stop one wrong keypoint from dragging a limb after it.
        trust = confidence / KEYPOINT_SPREAD / np.sqrt(1 + (misses**2).sum(axis=1) / OUTLIER_DISTANCE**2)
        design = (slopes * spread * trust[:, None, None]).reshape(-1, PARAMETER_COUNT)
        target = ((misses + slopes @ (parameters - guess)) * trust[:, None]).ravel()
        # The ridge solution in its dual form, since there are fewer coordinates than parameters.
        pull = np.linalg.solve(design @ design.T + np.eye(len(design)), target)
        parameters = (guess + spread * (pull @ design)).clip(LOWEST, HIGHEST)
    return parameters


def _enough(keypoints: np.ndarray) -> bool:
    return bool((keypoints[:, 2] >= CONFIDENT).sum() >= FEWEST_KEYPOINTS)


@functools.lru_cache(4)
def _shape_from_mannequin(body: Body) -> np.ndarray:
    """Returns the (10, 10) matrix that converts the mannequin's shape, which the prior predicts, to this body's."""
    if body is mannequin():
        return np.eye(SHAPE_COUNT)
    theirs, ours = (
        place(each.to_t_pose, each.landmarks)[..., 1:].reshape(-1, SHAPE_COUNT) for each in (body, mannequin())
    )
    return np.linalg.solve(theirs.T @ theirs + 1e-4 * np.eye(SHAPE_COUNT), theirs.T @ ours)
