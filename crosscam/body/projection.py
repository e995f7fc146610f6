"""Projects a posed body's keypoints into a crop, with their derivatives by each parameter.

Crop coordinates have their origin in the crop's centre, x right and y down, and the crop's height is 1. The
camera is weak-perspective: log of the scale, log of a further horizontal stretch, and the pelvis's x and y.
"""

import numba
import numpy as np

from crosscam.body.skeleton import (
    HINGE_COUNT,
    HINGE_JOINTS,
    HINGE_MOVES_KEYPOINT,
    JOINT_COUNT,
    PARENTS,
    SHAPE_COUNT,
    accumulate,
    joint_rotations,
    place,
)

ANGLES = slice(0, HINGE_COUNT)
SHAPE = slice(ANGLES.stop, ANGLES.stop + SHAPE_COUNT)
CAMERA = slice(SHAPE.stop, SHAPE.stop + 4)
PARAMETER_COUNT = CAMERA.stop
_FIRST_SHAPE, _FIRST_CAMERA = SHAPE.start, CAMERA.start


@numba.njit(cache=True, nogil=True)
def magnification(camera: np.ndarray) -> np.ndarray:
    """Returns the crop units per metre along the x and y axes of the camera's frame."""
    return np.array([np.exp(camera[0] + camera[1]), -np.exp(camera[0])])


def project(points: np.ndarray, camera: np.ndarray) -> np.ndarray:
    """Projects points (n, 3) in the camera's frame to (n, 2) in crop coordinates."""
    return points[:, :2] * magnification(camera) + camera[2:]


@numba.njit(cache=True, nogil=True)
def project_keypoints(
    parameters: np.ndarray, landmarks: np.ndarray, to_t_pose: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the keypoints (17, 2) in crop coordinates, and their derivatives (17, 2, parameters)."""
    rotations, axes = joint_rotations(parameters[:HINGE_COUNT])
    world = accumulate(rotations)
    turns = np.empty_like(world)
    for joint in range(JOINT_COUNT):
        turns[joint] = world[joint] @ to_t_pose[joint]
    for hinge in range(HINGE_COUNT):
        if HINGE_JOINTS[hinge] > 0:
            axes[hinge] = world[PARENTS[HINGE_JOINTS[hinge]]] @ axes[hinge]
    placed = place(turns, landmarks)
    points = placed[:, :, 0].copy()
    for direction in range(SHAPE_COUNT):
        points += placed[:, :, 1 + direction] * parameters[_FIRST_SHAPE + direction]
    scales = magnification(parameters[_FIRST_CAMERA:])
    keypoints = np.empty((len(points) - JOINT_COUNT, 2))
    slopes = np.zeros((len(keypoints), 2, PARAMETER_COUNT))
    for keypoint in range(len(keypoints)):
        point = points[JOINT_COUNT + keypoint]
        for axis in range(2):
            scale, slope, first, second = scales[axis], slopes[keypoint, axis], axis + 1, (axis + 2) % 3
            keypoints[keypoint, axis] = scale * point[axis] + parameters[_FIRST_CAMERA + 2 + axis]
            for hinge in range(HINGE_COUNT):
                if HINGE_MOVES_KEYPOINT[keypoint, hinge]:
                    pivot = points[HINGE_JOINTS[hinge]]
                    slope[hinge] = scale * (
                        axes[hinge, first] * (point[second] - pivot[second])
                        - axes[hinge, second] * (point[first] - pivot[first])
                    )
            for direction in range(SHAPE_COUNT):
                slope[_FIRST_SHAPE + direction] = scale * placed[JOINT_COUNT + keypoint, axis, 1 + direction]
            slope[_FIRST_CAMERA] = scale * point[axis]
            slope[_FIRST_CAMERA + 2 + axis] = 1.0
        slopes[keypoint, 0, _FIRST_CAMERA + 1] = scales[0] * point[0]
    return keypoints, slopes
