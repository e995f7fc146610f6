"""Made-up pedestrians: poses, and the keypoints that a detector would report for them."""

from typing import NamedTuple

import numpy as np

from crosscam.body.model import Body
from crosscam.body.projection import ANGLES, CAMERA, PARAMETER_COUNT, SHAPE, project_keypoints
from crosscam.body.skeleton import ANGLE, HIGHEST_ANGLES, HINGE_COUNT, KEYPOINTS, LOWEST_ANGLES, SHAPE_COUNT

SIDES = (("left", 0.0), ("right", np.pi))
"""Each side, and how far its leg is ahead in the gait cycle."""
KEYPOINT_NOISE = 0.01
"""In crop heights, on each axis: 1.3 pixels of a crop that is 128 high."""
_PERSONAL_SPREAD = {
    "roll": 0.035,
    "spine_flex": 0.07,
    "spine_tilt": 0.04,
    "spine_twist": 0.08,
    "neck_flex": 0.16,
    "neck_tilt": 0.07,
    "head_turn": 0.35,
    "head_nod": 0.16,
    "hip_spread": 0.05,
    "hip_twist": 0.15,
    "shrug": 0.06,
    "arm_flex": 0.13,
    "arm_spread": 0.07,
    "arm_twist": 0.25,
    "elbow_flex": 0.18,
}
_SPREAD = np.array([_PERSONAL_SPREAD.get(name.removeprefix("left_").removeprefix("right_"), 0.08) for name in ANGLE])


class Samples(NamedTuple):
    parameters: np.ndarray
    """(n, parameters): the truth."""
    keypoints: np.ndarray
    """(n, 17, 3): x and y in crop coordinates, and confidence."""


def walking(phase: np.ndarray | float, stride: np.ndarray | float = 1.0) -> np.ndarray:
    """Angles (..., hinges) of a plain walk. The left heel lands at phase 0 and 2π; a stride of 0 stands still."""
    angles = np.zeros((*np.broadcast(phase, stride).shape, HINGE_COUNT))
    for side, lead in SIDES:
        cycle = phase + lead
        # A knee gives a little as it takes the weight, and folds while the leg swings through.
        knee = 0.25 * np.exp(6 * (np.cos(cycle - 0.9) - 1)) + np.exp(2.6 * (np.cos(cycle - 4.55) - 1))
        angles[..., ANGLE[f"{side}_hip_flex"]] = stride * (0.12 + 0.36 * np.cos(cycle + 0.25))
        angles[..., ANGLE[f"{side}_knee_flex"]] = 0.05 + stride * knee
        angles[..., ANGLE[f"{side}_ankle_flex"]] = stride * -0.3 * np.exp(5 * (np.cos(cycle - 3.9) - 1))
        angles[..., ANGLE[f"{side}_hip_twist"]] = 0.1
        angles[..., ANGLE[f"{side}_arm_flex"]] = stride * (-0.05 - 0.28 * np.cos(cycle))
        angles[..., ANGLE[f"{side}_arm_twist"]] = 0.3
        angles[..., ANGLE[f"{side}_elbow_flex"]] = 0.25 + stride * 0.15 * (1 - np.cos(cycle))
    angles[..., ANGLE["spine_twist"]] = stride * 0.12 * np.cos(phase)
    return angles


def random_poses(random: np.random.Generator, count: int, walkers_only: bool = False) -> np.ndarray:
    """Walkers seen from any side, some with busy arms; and people who stand, ride or do something else."""
    kind = np.ones(count) if walkers_only else random.random(count)
    rides, stands, odd = kind < 0.1, (kind >= 0.1) & (kind < 0.22), (kind >= 0.22) & (kind < 0.28)
    phase = random.uniform(0, 2 * np.pi, count)
    angles = walking(phase, np.where(stands, 0, random.uniform(0.5, 1.25, count)))

    def draw(name: str, who: np.ndarray, low: float, high: float, plus: np.ndarray | float = 0.0) -> None:
        angles[who, ANGLE[name]] = (random.uniform(low, high, count) + plus)[who]

    both_arms_busy = random.random(count) < 0.12
    for side, lead in SIDES:
        busy = both_arms_busy | (random.random(count) < 0.18)
        draw(f"{side}_arm_flex", busy, -0.3, 0.7)
        draw(f"{side}_arm_spread", busy, 0, 0.35)
        draw(f"{side}_arm_twist", busy, 0, 1.3)
        draw(f"{side}_elbow_flex", busy, 0.8, 2.5)
        draw(f"{side}_hip_flex", rides, 0.7, 1.2, 0.35 * np.cos(phase + lead))
        draw(f"{side}_knee_flex", rides, 1.0, 1.4, 0.55 * np.cos(phase + lead + 0.5))
        draw(f"{side}_hip_spread", rides, 0, 0.25)
        draw(f"{side}_arm_flex", rides, 0.4, 1.1)
        draw(f"{side}_arm_spread", rides, 0, 0.3)
    draw("spine_flex", rides, 0, 0.5)
    angles += random.normal(size=angles.shape) * _SPREAD * np.where(odd, 3, 1)[:, None]
    angles[:, ANGLE["pitch"]] = np.abs(random.normal(0, 0.25, count))
    angles[:, ANGLE["yaw"]] = random.uniform(-np.pi, np.pi, count)
    return angles.clip(LOWEST_ANGLES, HIGHEST_ANGLES)


def samples(body: Body, random: np.random.Generator, count: int, walkers_only: bool = False) -> Samples:
    """Whole people in loosely cut crops, with every keypoint reported, a little off its place."""
    parameters = np.zeros((count, PARAMETER_COUNT))
    parameters[:, ANGLES] = random_poses(random, count, walkers_only)
    parameters[:, SHAPE] = random.normal(size=(count, SHAPE_COUNT)).clip(-2.5, 2.5)
    metres = np.array([project_keypoints(each, body.landmarks, body.to_t_pose)[0] for each in parameters])
    low, high = metres.min(axis=1), metres.max(axis=1)
    # The crown and the soles lie beyond the eyes and the ankles.
    scale = random.normal(0.93, 0.07, count) / (high[:, 1] - low[:, 1] + 0.24)
    stretch = random.normal(0, 0.08, count)
    scales = np.stack([scale * np.exp(stretch), scale], axis=1)
    shift = random.normal(0, 0.035, (count, 2)) - (low + high) / 2 * scales
    parameters[:, CAMERA] = np.column_stack([np.log(scale), stretch, shift])
    points = metres * scales[:, None] + shift[:, None] + random.normal(0, KEYPOINT_NOISE, metres.shape)
    return Samples(parameters, np.concatenate([points, np.ones((count, len(KEYPOINTS), 1))], axis=2))


def without_legs(keypoints: np.ndarray) -> np.ndarray:
    """The same keypoints with the knees and ankles hidden."""
    hidden = keypoints.copy()
    hidden[..., KEYPOINTS.index("left_knee") :, :] = 0
    return hidden
