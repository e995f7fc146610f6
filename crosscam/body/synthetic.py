"""A procedural walk, for the demo's mannequins and as the pose of a body with no keypoints."""

import numpy as np

from crosscam.body.skeleton import ANGLE, HINGE_COUNT

SIDES = (("left", 0.0), ("right", np.pi))
"""Each side, and how far its leg is ahead in the gait cycle."""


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
