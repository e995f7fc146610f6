"""SMPL's tree of 24 joints, COCO's 17 keypoints attached to it, and the hinges that pose it.

A body's own frame is SMPL's: x to the person's left, y up, z forward, in metres.
"""

from typing import NamedTuple

import numba
import numpy as np

JOINTS = (
    *("pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2", "left_ankle", "right_ankle"),
    *("spine3", "left_foot", "right_foot", "neck", "left_collar", "right_collar", "head", "left_shoulder"),
    *("right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist", "left_hand", "right_hand"),
)
JOINT_PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21)
KEYPOINTS = (
    "nose",
    *(
        f"{side}_{part}"
        for part in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
KEYPOINT_PARENTS = (15, 15, 15, 15, 15, 13, 14, 16, 17, 18, 19, 0, 0, 1, 2, 4, 5)
PARENTS = np.array(JOINT_PARENTS + KEYPOINT_PARENTS)
"""The joint that carries each landmark. Landmarks are the joints, then the keypoints."""
JOINT_COUNT = len(JOINTS)
SHAPE_COUNT = 10
X, Y, Z = range(3)


class Hinge(NamedTuple):
    """One angle of a pose, in radians. With all of them at zero a person stands with their arms down."""

    name: str
    joint: str
    axis: int
    low: float
    high: float
    sign: int = 1
    standing: float = 0.0
    """The turn from SMPL's T-pose to standing."""


def _limbs(side: str, mirror: int) -> tuple[Hinge, ...]:
    hinges = (
        Hinge("hip_flex", "hip", X, -0.7, 2.0, -1),
        Hinge("hip_spread", "hip", Z, -0.35, 0.7, mirror),
        Hinge("hip_twist", "hip", Y, -0.6, 0.8, mirror),
        Hinge("knee_flex", "knee", X, 0.0, 2.3),
        Hinge("ankle_flex", "ankle", X, -0.6, 0.5, -1),
        Hinge("shrug", "collar", Z, -0.2, 0.35, mirror),
        Hinge("arm_flex", "shoulder", X, -1.0, 2.8, -1),
        Hinge("arm_spread", "shoulder", Z, -0.3, 1.7, mirror, -1.43),
        Hinge("arm_twist", "shoulder", X, -0.9, 1.6),
        Hinge("elbow_flex", "elbow", Y, 0.0, 2.6, -mirror),
    )
    return tuple(each._replace(name=f"{side}_{each.name}", joint=f"{side}_{each.joint}") for each in hinges)


HINGES = (
    # The first three turn the whole body into the camera's frame: x right, y up, z towards the camera.
    Hinge("roll", "pelvis", Z, -0.4, 0.4),
    Hinge("pitch", "pelvis", X, -0.2, 0.9),
    Hinge("yaw", "pelvis", Y, -np.inf, np.inf),
    Hinge("spine_flex", "spine1", X, -0.2, 0.8),
    Hinge("spine_tilt", "spine1", Z, -0.3, 0.3),
    Hinge("spine_twist", "spine2", Y, -0.6, 0.6),
    Hinge("neck_flex", "neck", X, -0.3, 0.7),
    Hinge("neck_tilt", "neck", Z, -0.35, 0.35),
    Hinge("head_turn", "head", Y, -1.2, 1.2),
    Hinge("head_nod", "head", X, -0.5, 0.6),
    *_limbs("left", 1),
    *_limbs("right", -1),
)
HINGE_COUNT = len(HINGES)
ANGLE = {hinge.name: index for index, hinge in enumerate(HINGES)}
LOWEST_ANGLES = np.array([hinge.low for hinge in HINGES])
HIGHEST_ANGLES = np.array([hinge.high for hinge in HINGES])
HINGE_JOINTS = np.array([JOINTS.index(hinge.joint) for hinge in HINGES])
_AXES = np.array([hinge.axis for hinge in HINGES])
_SIGNS = np.array([float(hinge.sign) for hinge in HINGES])
_STANDING = np.array([hinge.standing for hinge in HINGES])


@numba.njit(cache=True, nogil=True)
def joint_rotations(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each joint's rotation from the T-pose (24, 3, 3) and each hinge's axis, both in the parent's frame."""
    rotations = np.zeros((JOINT_COUNT, 3, 3))
    for axis in range(3):
        rotations[:, axis, axis] = 1.0
    axes = np.empty((HINGE_COUNT, 3))
    for hinge in range(HINGE_COUNT):
        rotation, axis = rotations[HINGE_JOINTS[hinge]], _AXES[hinge]
        angle = _SIGNS[hinge] * (angles[hinge] + _STANDING[hinge])
        cos, sin, first, second = np.cos(angle), np.sin(angle), (axis + 1) % 3, (axis + 2) % 3
        for row in range(3):
            axes[hinge, row] = _SIGNS[hinge] * rotation[row, axis]
            a, b = rotation[row, first], rotation[row, second]
            rotation[row, first], rotation[row, second] = cos * a + sin * b, cos * b - sin * a
    return rotations, axes


@numba.njit(cache=True, nogil=True)
def accumulate(rotations: np.ndarray) -> np.ndarray:
    """Converts rotations relative to each joint's parent into rotations relative to the world."""
    world = rotations.copy()
    for joint in range(1, JOINT_COUNT):
        world[joint] = world[PARENTS[joint]] @ rotations[joint]
    return world


@numba.njit(cache=True, nogil=True)
def place(turns: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Poses landmarks (41, 3, n) on bones that are rotated from rest by `turns`, with the pelvis on the origin.

    It is linear in `rest`, so it poses shape directions as well as positions.
    """
    placed = np.zeros(rest.shape)
    for landmark in range(1, len(rest)):
        parent = PARENTS[landmark]
        for row in range(3):
            for column in range(rest.shape[2]):
                total = placed[parent, row, column]
                for k in range(3):
                    total += turns[parent, row, k] * (rest[landmark, k, column] - rest[parent, k, column])
                placed[landmark, row, column] = total
    return placed


def _moves(joint: int, landmark: int) -> bool:
    return landmark > 0 and (PARENTS[landmark] == joint or _moves(joint, PARENTS[landmark]))


HINGE_MOVES_KEYPOINT = np.array(
    [[_moves(joint, JOINT_COUNT + keypoint) for joint in HINGE_JOINTS] for keypoint in range(len(KEYPOINTS))]
)
